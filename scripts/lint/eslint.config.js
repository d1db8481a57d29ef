'use strict';

const js = require('@eslint/js');
const globals = require('globals');

const page = 'src/web/page/**';

module.exports = [
  js.configs.recommended,
  { rules: { eqeqeq: ['error', 'smart'], 'no-var': 'error', 'prefer-const': 'error' } },
  { ignores: [page], languageOptions: { globals: globals.node } },
  { files: ['**/*.js'], ignores: [page], languageOptions: { sourceType: 'commonjs' } },
  // The page's tests run parts of themselves in the browser.
  { files: [`${page}/*.js`, 'tests/web/**/*.mjs'], languageOptions: { globals: globals.browser } },
];
