import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

// A .mjs file runs in Node.js, and a .js file in a browser.
export default defineConfig(
  globalIgnores(["target", "dist", ".tools", ".venv"]),
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.nodeBuiltin } },
  { files: ["**/*.js"], languageOptions: { globals: globals.browser } },
  // Tests and benchmarks hand functions to a browser.
  { files: ["**/tests/**/*.mjs", "bench/**/*.mjs"], languageOptions: { globals: globals.browser } },
);
