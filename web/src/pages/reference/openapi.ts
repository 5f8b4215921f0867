// Turns the server's OpenAPI document into a flat list of operations.
import { get } from '../../api/client';

interface Schema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: string[];
  properties?: Record<string, Schema>;
  required?: string[];
}

interface Body {
  content?: Record<string, { schema?: Schema }>;
}

interface Declaration {
  tags?: string[];
  summary: string;
  description?: string;
  parameters?: { name: string; in: string; required?: boolean; schema: Schema }[];
  requestBody?: Body;
  responses: Record<string, Body>;
}

export interface Property {
  name: string;
  type: string;
  place: string;
  required?: boolean;
  meaning: string;
}

export interface Operation {
  method: string;
  path: string;
  family: string;
  summary: string;
  description?: string;
  inputs: Property[];
  outputs: Property[];
}

function property(name: string, schema: Schema, place: string, required?: boolean): Property {
  const type = (schema.enum ?? [schema.type ?? 'any'].flat()).join(' | ');
  const fallback = schema.default === undefined ? '' : `Default: ${String(schema.default)}.`;
  return { name, type, place, required, meaning: `${schema.description ?? ''} ${fallback}` };
}

function propertiesOf(body?: Body): Property[] {
  const { properties = {}, required = [] } = body?.content?.['application/json']?.schema ?? {};
  return Object.entries(properties).map(([name, schema]) =>
    property(name, schema, 'body', required.includes(name)),
  );
}

function operation(path: string, method: string, declared: Declaration): Operation {
  const { tags, summary, description, parameters = [], requestBody, responses } = declared;
  return {
    method: method.toUpperCase(),
    path,
    family: tags?.[0] ?? 'other',
    summary,
    description,
    inputs: [
      ...parameters.map((each) => property(each.name, each.schema, each.in, each.required)),
      ...propertiesOf(requestBody),
    ],
    outputs: propertiesOf(responses['200'] ?? responses['201']),
  };
}

export async function loadOperations(): Promise<Operation[]> {
  type Paths = Record<string, Record<string, Declaration>>;
  const { paths } = await get<{ paths: Paths }>('/v1/openapi.json');
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, declared]) => operation(path, method, declared)),
  );
}
