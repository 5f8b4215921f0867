import {
  Activity,
  Code,
  Globe,
  History,
  ListChecks,
  NotebookPen,
  Radio,
  SquareTerminal,
} from 'lucide-preact';

export const VIEWS = [
  { id: 'overview', label: 'Overview', icon: Activity },
  { id: 'terminal', label: 'Terminal', icon: SquareTerminal },
  { id: 'browser', label: 'Browser', icon: Globe },
  { id: 'code', label: 'VS Code', icon: Code },
  { id: 'jupyter', label: 'JupyterLab', icon: NotebookPen },
  { id: 'jobs', label: 'Jobs', icon: ListChecks },
  { id: 'ports', label: 'Ports', icon: Radio },
  { id: 'timeline', label: 'Timeline', icon: History },
] as const;

export type View = (typeof VIEWS)[number]['id'];

/** The other views make no call inside the sandbox, so they neither wake it nor keep it awake. */
export const isInside = (view: View): boolean => view !== 'overview' && view !== 'timeline';
