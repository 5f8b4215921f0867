import js from '@eslint/js';
import globals from 'globals';

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['**/guest/page/*.js'],
    languageOptions: { sourceType: 'script', globals: globals.browser },
  },
  // Parts of these run in the page.
  { files: ['**/console/**/*.js'], languageOptions: { globals: globals.browser } },
];
