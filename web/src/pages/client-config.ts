// The same configurations as `hutch mcp-config` prints.

export interface Client {
  id: string;
  label: string;
  file: string;
  /** The key of its JSON. Codex, which has none, reads TOML. */
  servers?: string;
  typed?: boolean;
  caVariable?: string;
}

export const CLIENTS: [Client, ...Client[]] = [
  {
    id: 'claude-code',
    label: 'Claude Code',
    file: '.mcp.json',
    servers: 'mcpServers',
    typed: true,
  },
  { id: 'cursor', label: 'Cursor', file: '.cursor/mcp.json', servers: 'mcpServers' },
  { id: 'vscode', label: 'VS Code', file: '.vscode/mcp.json', servers: 'servers', typed: true },
  { id: 'codex', label: 'Codex', file: '.codex/config.toml', caVariable: 'CODEX_CA_CERTIFICATE' },
  { id: 'trae', label: 'Trae', file: '.trae/mcp.json', servers: 'mcpServers' },
];

export function configFor({ servers, typed }: Client, url: string, key: string): string {
  const authorization = `Bearer ${key}`;
  if (!servers) {
    return [
      '[mcp_servers.hutch]',
      `url = ${JSON.stringify(url)}`,
      '[mcp_servers.hutch.http_headers]',
      `Authorization = ${JSON.stringify(authorization)}`,
    ].join('\n');
  }

  const hutch = { ...(typed && { type: 'http' }), url, headers: { Authorization: authorization } };
  return JSON.stringify({ [servers]: { hutch } }, null, 2);
}
