// Messages, artifacts and files.

import { address, request } from "./api.js";
import { fill, h, sync } from "./dom.js";
import { bytes, sentence } from "./format.js";
import { icon } from "./icons.js";
import { jsonBlock } from "./json.js";
import { button, gradually } from "./widgets.js";

const IMAGE = /^image\/(png|jpeg|gif|webp|avif|svg\+xml)$/i;
const AUDIO = /^audio\/(mpeg|ogg|wav)$/i;
const VIDEO = /^video\/(mp4|webm)$/i;
const TEXT = /^text\/|[/+](json|xml|yaml|javascript)\b/i;

const LONGEST_PREVIEW = 256 * 1024;

/** @param {string} task @param {Piece[]} all */
export function pieces(task, all) {
  const drawn = gradually(all, 30, (each) => piece(task, each));
  return h("div", "pieces", drawn);
}

/** @param {string} task @param {Piece} part @returns {Child} */
function piece(task, part) {
  if ("data" in part) return jsonBlock(part.data);
  if (part.url !== undefined) return elsewhere(part, part.url);
  const text = part.text && h("p", { class: "text", dir: "auto" }, part.text);
  return [text, part.size !== undefined && file(task, part, part.size)];
}

/** @param {string} name @param {string} about @param {Child[]} actions */
function fileRow(name, about, ...actions) {
  const words = h("div", "file-words", h("strong", "", name), h("span", "muted", about));
  return h("div", "file-row", h("span", "emblem", icon("file")), words, actions);
}

/** A file that only its sender has. Nothing is fetched from there unasked. @param {Piece} part @param {string} url */
function elsewhere(part, url) {
  const props = { class: "button small", href: url, target: "_blank", rel: "noopener noreferrer" };
  const open = /^https?:\/\//i.test(url) && h("a", props, "Open link");
  return h("div", "file", fileRow(part.filename || "Link", url, open));
}

/** @param {string} task @param {Piece} part @param {number} size */
function file(task, part, size) {
  const src = address(["admin", "tasks", task, "files", part.file]);
  const name = part.filename || (part.text ? "The whole text" : "Unnamed file");
  const type = part.media_type;
  const preview = h(
    "div",
    "file-preview",
    IMAGE.test(type) && h("img", { src, alt: name }),
    AUDIO.test(type) && h("audio", { src, controls: true, preload: "none" }),
    VIDEO.test(type) && h("video", { src, controls: true, preload: "none" }),
  );
  const toggle = async () => {
    if (preview.firstChild) return fill(preview);
    const read = request(src).then((response) => response.text());
    const text = await read.catch((error) => sentence(error.message));
    const shown = text.length > LONGEST_PREVIEW ? `${text.slice(0, LONGEST_PREVIEW)}…` : text;
    fill(preview, h("pre", { tabindex: 0 }, shown));
  };
  const isReadable = TEXT.test(type) && !preview.firstChild && !part.text;
  const download = { class: "button small", href: src, download: true };
  const row = fileRow(
    name,
    [type, bytes(size)].filter(Boolean).join(" · "),
    isReadable && button("small", toggle, "Preview"),
    h("a", download, icon("download"), "Download"),
  );
  return h("div", "file", row, preview);
}

/** @param {boolean} isCaller @param {string} who @param {Child[]} body */
function bubble(isCaller, who, ...body) {
  const kind = `message ${isCaller ? "from-caller" : "from-agent"}`;
  return h("div", kind, h("span", "who", who), h("div", "bubble", body));
}

/** Its form is folded away, so that its words stay in view. @param {string} task @param {Piece[]} all */
function question(task, all) {
  const form = formOf(all);
  const words = all.filter((each) => !form || each.data !== form);
  const summary = h("summary", "muted", "The form's schema");
  return [pieces(task, words), form && h("details", "", summary, jsonBlock(form))];
}

/** Keeps a task's messages in `parent`. @param {Element} parent @param {Story} story @param {string} caller */
export function showMessages(parent, { summary, messages }, caller) {
  const entries = messages.map((message, index) => {
    const isCaller = message.role === "ROLE_USER";
    const who = isCaller ? caller : summary.agent;
    const make = () =>
      bubble(
        isCaller,
        who,
        isCaller ? pieces(summary.id, message.pieces) : question(summary.id, message.pieces),
      );
    return { key: String(index), state: message, make };
  });
  sync(parent, entries);
}

/** Keeps a task's artifacts in `parent`. @param {Element} parent @param {Story} story */
export function showArtifacts(parent, { summary, artifacts }) {
  const entries = artifacts.map((artifact, index) => {
    const name = () => h("h3", "label", artifact.name || "artifact");
    const make = () => h("article", "artifact", name(), pieces(summary.id, artifact.pieces));
    return { key: String(index), state: artifact, make };
  });
  sync(parent, entries);
}

/** @param {Piece[]} all */
export function textOf(all) {
  return all.flatMap((each) => each.text ?? []).join("\n");
}

/** The JSON Schema that goes with a question, if it has one. @param {Piece[]} question */
export function formOf(question) {
  const schemas = question.map((piece) => /** @type {Schema | undefined} */ (piece.data));
  return schemas.find((schema) => schema?.type === "object") ?? null;
}
