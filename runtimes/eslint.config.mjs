import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["*/template/"] },
  js.configs.recommended,
  {
    // What Node.js 18 can parse.
    languageOptions: { ecmaVersion: 2022, globals: globals.nodeBuiltin },
    rules: {
      eqeqeq: "error",
      "no-redeclare": ["error", { builtinGlobals: false }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: ["**/*.cjs", "**/*.js"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
];
