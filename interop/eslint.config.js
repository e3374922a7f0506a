import js from "@eslint/js";

export default [{ ignores: [".venv*/"] }, js.configs.recommended];
