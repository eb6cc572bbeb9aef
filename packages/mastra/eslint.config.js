// Run from the root of the repository, so that it covers the tests and benchmarks too.
import js from '@eslint/js';
import typescript from 'typescript-eslint';

const globals = Object.fromEntries(Object.getOwnPropertyNames(globalThis).map((name) => [name, 'readonly']));

export default [
  { ignores: ['build', '**/src/table.ts', '**/src/protocol.ts'] },
  js.configs.recommended,
  { languageOptions: { globals }, rules: { eqeqeq: 'error', 'prefer-const': 'error' } },
  ...typescript.configs.strictTypeChecked.map((config) => ({ ...config, files: ['**/*.ts'] })),
  {
    files: ['**/*.ts'],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
];
