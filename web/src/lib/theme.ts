import { Store } from './store';

export type Theme = 'light' | 'dark';

const STORAGE_KEY = 'hutch-theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = (): Theme => (systemIsDark.matches ? 'dark' : 'light');

export const theme = new Store<Theme>('light');

function apply(): void {
  const chosen = localStorage.getItem(STORAGE_KEY);
  const current = chosen === 'light' || chosen === 'dark' ? chosen : systemTheme();
  document.documentElement.dataset.theme = current;
  theme.set(current);
}

/** Going back to the system's theme follows the system again. */
export function toggleTheme(): void {
  const next = theme.value === 'dark' ? 'light' : 'dark';
  if (next === systemTheme()) localStorage.removeItem(STORAGE_KEY);
  else localStorage.setItem(STORAGE_KEY, next);
  apply();
}

systemIsDark.addEventListener('change', apply);
apply();
