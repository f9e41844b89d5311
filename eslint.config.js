import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": ["error", { destructuring: "all" }] } },
  { files: ["**/*.mjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ["inject/**/*.js", "cmd/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  // Go calls these scripts' functions.
  { files: ["cmd/**/*.js"], rules: { "no-unused-vars": ["error", { vars: "local" }] } },
  {
    // The shim's files share one scope. tsc, which sees them all, checks their names.
    files: ["inject/shim/*.js"],
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }], "prefer-const": "off" },
  },
];
