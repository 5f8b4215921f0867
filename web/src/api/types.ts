// What the console reads of the server's results. docs/api.md has the rest.

export type Role = 'member' | 'admin' | 'operator';

export interface Session {
  user: string;
  tenant: string;
  role: Role;
}

export interface NetworkPolicy {
  mode: 'none' | 'allowlist' | 'open';
  allow?: string[];
}

export type SandboxState = 'running' | 'paused' | 'stopped' | 'failed' | 'lost';

export interface Sandbox {
  id: string;
  name: string;
  user: string;
  state: SandboxState;
  reason?: string;
  image: string;
  snapshot?: string;
  previousSnapshot?: string;
  cpus: number;
  memory: number;
  pids: number;
  disk: number;
  network: NetworkPolicy;
  mounts?: unknown[];
  sharedWith?: string[];
  idleTimeout?: number;
  history?: boolean;
  checkpoints?: boolean;
  createdAt: string;
  expiresAt?: string;
}

export interface Usage {
  cpuSeconds: number;
  memory: number;
  pids: number;
  disk: number;
}

export interface FileEntry {
  name: string;
  path: string;
  isDir: boolean;
  size: number;
  link?: string;
}

export interface FileInfo {
  path: string;
  type: string;
  mimeType?: string;
  isDir: boolean;
  size: number;
  mode: string;
  modTime: string;
  sha256?: string;
  strings?: string[];
}

export interface CommandResult {
  exitCode: number | null;
  stdout: string;
  stderr: string;
  timedOut: boolean;
  durationMs: number;
  networkDenied?: string[];
}

export interface Job {
  id: string;
  command?: string;
  status: 'running' | 'exited' | 'killed' | 'lost';
  exitCode?: number | null;
  startedAt: string;
}

export interface Snapshot {
  id: string;
  name: string;
  kind: 'manual' | 'checkpoint' | 'fork' | 'restore' | 'import' | 'move';
  size: number;
  previous?: string;
  requestId?: string;
  operation?: string;
  detail?: string;
  createdAt: string;
}

export interface Diff {
  /** One with a `count` is a folder that stands for so many paths. */
  changes: {
    path: string;
    kind: 'added' | 'modified' | 'deleted';
    isDir?: boolean;
    count?: number;
  }[];
  patch?: string;
  truncated: boolean;
  message?: string;
}

/** An entry of the workspace's history. Its id is the checkpoint after it. */
export interface Change {
  id: string;
  previous?: string;
  createdAt: string;
  source: 'start' | 'call' | 'job' | 'terminal' | 'editor' | 'host' | 'sandbox' | 'mixed';
  user?: string;
  key?: string;
  operation?: string;
  detail?: string;
  requestId?: string;
  job?: string;
  merged?: number;
  added: number;
  modified: number;
  deleted: number;
  paths: { path: string }[];
}

export interface HistoryPage {
  entries: Change[];
  next?: string;
  size: number;
}

export interface PathProblem {
  path: string;
  reason: string;
}

/** Of an undo, or of a restore to a checkpoint. */
export interface Outcome {
  checkpoint?: string;
  conflicts?: PathProblem[];
  notRestored?: PathProblem[];
  message?: string;
}

export interface AuditEntry {
  id: number;
  time: string;
  tenant?: string;
  user?: string;
  key?: string;
  address?: string;
  sandbox?: string;
  requestId?: string;
  operation: string;
  detail?: string;
  outcome: string;
  exitCode?: number;
  durationMs?: number;
  count?: number;
  checkpoint?: string;
}

export interface AuditPage {
  entries: AuditEntry[];
  nextCursor?: number;
}

export type Quota = Partial<Record<'cpus' | 'memory' | 'disk' | 'maxInstances', number>>;

export interface Tenant {
  name: string;
  quota: Quota;
  used: Quota;
  network: NetworkPolicy;
}

export interface User {
  user: string;
  role: Role;
  email?: string;
  suspended: boolean;
  createdAt: string;
}

export interface Key {
  id: string;
  name: string;
  role: Role | 'agent';
  tools?: string[];
  sandboxes?: string[];
  createdAt: string;
  expiresAt?: string;
}

export interface Link {
  url: string;
}

export type ServerEvent = { sandbox?: string } & (
  | { type: 'file'; path: string }
  | { type: 'port'; kind: 'listening' | 'closed'; port: number }
  | { type: 'job'; job: Job }
  | { type: 'sandbox'; state: SandboxState | 'deleted' }
  | { type: 'overflow' }
);
