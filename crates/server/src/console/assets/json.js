// JSON, shown exactly.

import { h } from "./dom.js";
import { copyButton, gradually } from "./widgets.js";

/** What takes no room, or turns text around, and so could hide something from an approver. */
const INVISIBLE = /[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u007f-\u009f]/gu;

const TOKEN = /("(?:[^"\\]|\\.)*")(:)?|[-\d][-+\d.eE]*|true|false|null/g;

/** Longer lines are left without colour. */
const LONGEST_COLOURED = 10_000;

/** JSON text in which every character can be seen. @param {string} text */
export function visible(text) {
  /** @type {(unit: string) => string} */
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(INVISIBLE, (found) => found.split("").map(escape).join(""));
}

/** @param {unknown} value @param {number} [indent] */
export function exactly(value, indent) {
  return visible(JSON.stringify(value, null, indent));
}

/** @param {string} line */
function coloured(line) {
  const props = { class: "line", style: { "--hang": `${line.search(/\S/) + 2}ch` } };
  if (line.length > LONGEST_COLOURED) return h("span", props, line);
  /** @type {Child[]} */
  const parts = [];
  let end = 0;
  for (const { 0: token, 1: string, 2: colon, index } of line.matchAll(TOKEN)) {
    const kind = colon ? "key" : string ? "string" : "literal";
    parts.push(line.slice(end, index), h("span", `json-${kind}`, token));
    end = index + token.length;
  }
  return h("span", props, parts, line.slice(end));
}

/**
 * @param {unknown} value
 * @param {number} lines How many are shown before the reader asks for more.
 */
export function jsonBlock(value, lines = 200) {
  const text = exactly(value, 2);
  const code = h("pre", "", gradually(text.split("\n"), lines, coloured));
  return h("div", "code", code, copyButton("JSON", text));
}
