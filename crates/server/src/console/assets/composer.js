// Writing a message: text, data and files, or the form that a question asks for.

import { Refusal, parse } from "./api.js";
import { fill, h } from "./dom.js";
import { bytes } from "./format.js";
import { icon } from "./icons.js";
import { attempt, button, iconButton, problemLine } from "./widgets.js";

/** @param {string} what @param {string} text */
function json(what, text) {
  try {
    return parse(text);
  } catch (error) {
    throw new Refusal(
      400,
      `${what} is not valid JSON: ${error instanceof Error ? error.message : error}`,
    );
  }
}

/**
 * One field of a form. What is not text or a choice is written as JSON, which keeps its digits.
 *
 * @param {string} name @param {Schema | null} schema @param {boolean} isRequired
 */
function field(name, schema, isRequired) {
  const choices = schema?.type === "boolean" ? [true, false] : schema?.enum;
  const word = (/** @type {unknown} */ it) => (typeof it === "string" ? it : JSON.stringify(it));
  const options =
    Array.isArray(choices) &&
    choices.map((it) => h("option", { value: JSON.stringify(it) }, word(it)));
  const isNumber = schema?.type === "number" || schema?.type === "integer";
  const isText = !options && schema?.type === "string";
  const input = options
    ? h("select", { required: isRequired }, h("option"), options)
    : h("input", {
        required: isRequired,
        inputmode: isNumber && "decimal",
        placeholder: !isText && !isNumber && "JSON",
      });
  const title = typeof schema?.title === "string" ? schema.title : name;
  const about = typeof schema?.description === "string" && h("span", "muted", schema.description);
  return {
    element: h("label", "field", isRequired ? title : `${title} (optional)`, input, about),
    entries: () =>
      input.value === "" ? [] : [[name, isText ? input.value : json(title, input.value)]],
  };
}

/** @param {File} file @returns {Promise<object>} */
function filePart(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Refusal(400, `the file ${file.name} cannot be read`));
    reader.onload = () => {
      const raw = String(reader.result).split(",")[1] ?? "";
      resolve({ raw, filename: file.name, mediaType: file.type || "application/octet-stream" });
    };
    reader.readAsDataURL(file);
  });
}

function newId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** @param {(parts: object[], messageId: string) => Promise<unknown>} send */
export function composer(send) {
  /** @type {File[]} */
  let files = [];
  /** @type {ReturnType<typeof field>[]} */
  let fields = [];
  // It changes only once a message is taken, so that trying again cannot start a second task.
  let messageId = newId();

  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    element.requestSubmit();
  };
  const text = h("textarea", { rows: 1, dir: "auto", onkeydown });
  const dataProps = {
    rows: 4,
    class: "mono",
    hidden: true,
    spellcheck: "false",
    placeholder: '{"name": "value"}',
  };
  const data = h("textarea", { ...dataProps, "aria-label": "Data, as JSON" });
  const [form, chips, problem] = [h("div", "form-fields"), h("div", "actions"), problemLine()];

  /** @param {File[]} now */
  const attach = (now) => {
    files = now;
    const chip = (/** @type {File} */ file) => {
      const remove = iconButton("cross", `Remove ${file.name}`, () =>
        attach(files.filter((it) => it !== file)),
      );
      return h(
        "span",
        "chip",
        h("span", "clip", file.name),
        h("span", "muted", bytes(file.size)),
        remove,
      );
    };
    fill(chips, files.map(chip));
  };
  const picked = () => {
    attach([...files, ...(picker.files ?? [])]);
    picker.value = "";
  };
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: picked });
  const switchData = () => {
    dataSwitch.ariaPressed = String(!data.toggleAttribute("hidden"));
    data.focus();
  };
  const dataSwitch = button("quiet small", switchData, icon("braces"), "Data");

  const parts = async () => {
    const all = await Promise.all(files.map(filePart));
    if (fields.length)
      all.unshift({ data: Object.fromEntries(fields.flatMap((each) => each.entries())) });
    else if (!data.hidden && data.value.trim()) all.unshift({ data: json("the data", data.value) });
    if (!text.hidden && text.value.trim()) all.unshift({ text: text.value });
    return all;
  };
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(controls, problem, async () => {
      const all = await parts();
      if (!all.length) throw new Refusal(400, "write something, or attach a file");
      await send(all, messageId);
      messageId = newId();
      element.reset();
      attach([]);
    });
  };
  /** @param {DragEvent} event */
  const ondrop = (event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    attach([...files, ...event.dataTransfer.files]);
  };
  const bar = h(
    "div",
    "composer-bar",
    button("quiet small", () => picker.click(), icon("clip"), "Files"),
    dataSwitch,
    h("button", "button primary small", icon("send"), "Send"),
  );
  const controls = h("fieldset", "", text, data, form, chips, picker, problem, bar);
  const ondragover = (/** @type {DragEvent} */ event) => event.preventDefault();
  const element = h("form", { class: "composer", onsubmit, ondrop, ondragover }, controls);

  let asked = "";
  return {
    element,
    /** @param {string} words */
    suggest(words) {
      text.value = words;
      text.focus();
    },
    /** Says what is to be written next. @param {string} label @param {Schema | null} schema */
    ask(label, schema) {
      text.placeholder = text.ariaLabel = label;
      if (asked === JSON.stringify(schema)) return;
      asked = JSON.stringify(schema);
      const required = Array.isArray(schema?.required) ? schema.required : [];
      const properties = Object.entries(schema?.properties ?? {});
      fields = properties.map(([name, each]) => field(name, each, required.includes(name)));
      fill(
        form,
        fields.map((each) => each.element),
      );
      text.hidden = dataSwitch.hidden = fields.length > 0;
      data.hidden = fields.length > 0 || !schema;
    },
  };
}
