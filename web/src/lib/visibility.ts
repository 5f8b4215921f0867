import { Store } from './store';

export const pageVisible = new Store(!document.hidden);

document.addEventListener('visibilitychange', () => pageVisible.set(!document.hidden));
