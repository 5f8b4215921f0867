// Hard disk limits. Debian's kernel has project quotas.
import { runInside } from '../support/inside.js';

await runInside('tests/quotas/hard.test.js', 'tests/quotas/backup.test.js');
