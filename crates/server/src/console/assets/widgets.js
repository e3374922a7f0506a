// The small parts that every page is made of.

import { Refusal, address } from "./api.js";
import { fill, h } from "./dom.js";
import { STATES, millis, moment, relative, sentence, stateName } from "./format.js";
import { icon } from "./icons.js";

/** @param {Tone} tone @param {string} label @param {string} [symbol] */
export function badge(tone, label, symbol) {
  return h("span", `badge ${tone}`, symbol && icon(symbol), label);
}

/** @param {string} state */
export function stateBadge(state) {
  const look = STATES[stateName(state)];
  return badge(look.tone, look.label, look.icon);
}

/** @param {Effect} effect @param {boolean} isAssumed */
export function effectTag(effect, isAssumed = false) {
  const title = isAssumed && "Nothing states this tool's effect";
  return h("span", { class: `effect ${effect}`, title }, isAssumed ? `${effect}?` : effect);
}

/** A time relative to now, which keeps itself current. @param {string} time */
export function ago(time) {
  const at = millis(time);
  return h("time", { datetime: time, title: moment(at) }, relative(at));
}

setInterval(() => {
  for (const element of document.querySelectorAll("time")) {
    const text = relative(millis(element.dateTime));
    if (element.textContent !== text) element.textContent = text;
  }
}, 1000);

/** Text in which `backticks` mark code. @param {string} text */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", "", part) : part));
}

/** @param {string[]} path @param {Child[]} children */
export function link(path, ...children) {
  return h("a", { href: address(path) }, children);
}

/** @param {string[]} path @param {string} kind @param {Child[]} children */
export function linkButton(path, kind, ...children) {
  return h("a", { href: address(path), class: `button ${kind}` }, children);
}

/** @param {string} kind @param {(event: MouseEvent) => unknown} onclick @param {Child[]} children */
export function button(kind, onclick, ...children) {
  return h("button", { type: "button", class: `button ${kind}`, onclick }, children);
}

/** @param {string} symbol @param {string} label @param {(event: MouseEvent) => unknown} onclick */
export function iconButton(symbol, label, onclick) {
  const props = {
    type: "button",
    class: "icon-button",
    "aria-label": label,
    title: label,
    onclick,
  };
  return h("button", props, icon(symbol));
}

/** A page that is not served securely has no clipboard. @param {string} what @param {string} text */
export function copyButton(what, text) {
  const element = iconButton("copy", `Copy ${what}`, async () => {
    await navigator.clipboard.writeText(text);
    fill(element, icon("check"));
    setTimeout(() => fill(element, icon("copy")), 1500);
  });
  return isSecureContext && element;
}

/** @param {string} title @param {Child} about @param {Child[]} actions */
export function pageHead(title, about, ...actions) {
  document.title = `${title} · Crosstie`;
  const words = h("div", "", h("h1", "", title), h("p", "muted", about));
  return h("header", "page-head", words, h("div", "actions", actions));
}

/** @param {Child[]} steps */
export function crumbs(...steps) {
  const parts = steps.filter(Boolean).map((step, index) => [index > 0 && icon("chevron"), step]);
  return h("nav", { class: "crumbs", "aria-label": "Breadcrumb" }, parts);
}

/** @param {string} title @param {Child} aside @param {Child[]} body */
export function card(title, aside, ...body) {
  const head = h("header", "card-head", h("h2", "", title), h("div", "actions", aside));
  return h("section", { class: "card", "aria-label": title }, head, body);
}

/** @param {string} symbol @param {string} title @param {string} text @param {Child[]} actions */
export function empty(symbol, title, text, ...actions) {
  const words = [h("h2", "", title), h("p", "muted", prose(text))];
  return h("div", "empty", h("span", "emblem", icon(symbol)), words, h("div", "actions", actions));
}

export function loading() {
  return h("div", { class: "empty muted", role: "status" }, icon("spinner"), "Loading");
}

/** @param {Tone} tone @param {string} symbol @param {Child} title @param {Child} text @param {Child} [action] */
export function banner(tone, symbol, title, text, action) {
  const words = h("div", "banner-words", h("strong", "", title), text && h("p", "text", text));
  return h("div", `banner ${tone}`, icon(symbol), words, action);
}

/** Labels with values. Those without a value are left out. @param {string} kind @param {[string, Child][]} rows */
export function facts(kind, rows) {
  const given = rows.filter(([, value]) => value);
  const pairs = given.map(([label, value]) => h("div", "", h("dt", "", label), h("dd", "", value)));
  return h("dl", kind, pairs);
}

/** Agents, each of which called the next. @param {string[]} agents */
export function chain(agents) {
  const steps = agents.map((name, index) => [index > 0 && icon("chevron"), h("span", "", name)]);
  return h("span", "chain", steps);
}

/** Where a form says what went wrong. */
export function problemLine() {
  return h("p", { class: "problem", role: "alert" });
}

/**
 * Does `work` with the controls turned off, and shows why it failed.
 *
 * @param {HTMLFieldSetElement} controls @param {HTMLElement} problem
 * @param {() => Promise<unknown>} work
 */
export async function attempt(controls, problem, work) {
  const focused = document.activeElement;
  controls.disabled = true;
  fill(problem);
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    fill(problem, prose(sentence(error.message)));
  } finally {
    controls.disabled = false;
    if (focused instanceof HTMLElement && document.activeElement === document.body) focused.focus();
  }
}

/** Asks before doing `work`. @param {string} title @param {string} text @param {string} action @param {() => Promise<unknown>} work */
export function confirm(title, text, action, work) {
  const problem = problemLine();
  const go = () => attempt(controls, problem, () => work().then(() => dialog.close()));
  const back = button("", () => dialog.close(), "Go back");
  /** @type {HTMLFieldSetElement} */
  const controls = h("fieldset", "actions", back, button("danger solid", go, action));
  const props = { "aria-label": title, onclose: () => dialog.remove() };
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", props, h("h2", "", title), h("p", "muted", text), problem, controls);
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * A list that is drawn some at a time.
 *
 * @template T
 * @param {T[]} items @param {number} step @param {(item: T) => Child} make
 * @returns {Child}
 */
export function gradually(items, step, make) {
  const rest = items.slice(step);
  const more = () => last.replaceWith(h("div", "contents", gradually(rest, step, make)));
  const last = button("quiet", more, `Show more (${rest.length} left)`);
  return [items.slice(0, step).map(make), rest.length > 0 && last];
}
