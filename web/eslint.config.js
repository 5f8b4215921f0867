// For the console's TypeScript and CSS. Plain JavaScript follows tests/eslint.config.js.
import css from '@eslint/css';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';

const markupSink = {
  selector: ':matches(Identifier, JSXIdentifier)[name=/innerHTML|outerHTML|AdjacentHTML|srcdoc/i]',
  message: 'Text from a sandbox must stay text.',
};

export default defineConfig(
  {
    files: ['**/*.{ts,tsx}'],
    extends: [typescript.configs.strict],
    rules: { eqeqeq: 'error', 'no-restricted-syntax': ['error', markupSink] },
  },
  {
    files: ['**/*.css'],
    language: 'css/css',
    extends: [css.configs.recommended],
    rules: {
      // The variables are in tokens.css, and each file is checked alone.
      'css/no-invalid-properties': ['error', { allowUnknownVariables: true }],
      'css/use-baseline': 'off',
    },
  },
);
