import js from "@eslint/js";

export default [{ ignores: [".venv*/", ".node/"] }, js.configs.recommended];
