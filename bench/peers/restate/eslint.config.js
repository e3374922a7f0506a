import js from "@eslint/js";

export default [{ ignores: [".node/"] }, js.configs.recommended];
