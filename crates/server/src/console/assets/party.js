// The details of one box of the map.

import { address, post } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";
import { section } from "./inspector.js";
import { exactly } from "./json.js";
import {
  badge,
  banner,
  button,
  confirm,
  effectTag,
  facts,
  gradually,
  iconButton,
  linkButton,
} from "./widgets.js";

/** @type {Record<Agent["kind"], {label: string, icon: string}>} */
export const AGENT_KINDS = {
  workflow: { label: "Workflow", icon: "agent" },
  model: { label: "Model", icon: "model" },
  command: { label: "Program", icon: "terminal" },
  http: { label: "Web service", icon: "server" },
  function: { label: "Rust function", icon: "code" },
  peer: { label: "Peer", icon: "globe" },
  export: { label: "Exported at /mcp", icon: "leave" },
};

/** @param {Party} party @returns {[Tone, string]} */
export function health({ is_up }) {
  if (is_up === null) return ["calm", "Not reached"];
  return is_up ? ["good", "Up"] : ["bad", "Down"];
}

/** @param {Party} party @returns {[Tone, string, string]} */
export function trust({ difference, is_pinned }) {
  if (difference) return ["wait", "Changed", "alert"];
  return is_pinned ? ["good", "Pinned", "shield"] : ["calm", "Not pinned", "ban"];
}

/** What marks a tool out. @param {Tool} tool */
export function toolTags(tool) {
  /** @type {(symbol: string, title: string) => HTMLElement} */
  const mark = (symbol, title) =>
    h("span", { class: "mark wait", role: "img", title, "aria-label": title }, icon(symbol));
  return [
    tool.is_withheld && mark("alert", "Changed since it was pinned, and withheld from models"),
    tool.needs_approval && mark("person", "A person approves its calls"),
    effectTag(tool.effect, tool.is_effect_assumed),
  ];
}

/** Nothing is cut short, because an instruction can hide at the end of a long text. @param {{what: string, pinned: any, now: any}} change */
function changeBlock({ what, pinned, now }) {
  const hasFields = now?.constructor === Object;
  const pairs = hasFields
    ? Object.keys(now).map((name) => [`${name}: `, pinned?.[name], now[name]])
    : [["", pinned, now]];
  const lines = pairs.map(([label, ...values]) => {
    const [before, after] = values.map((value) => exactly(value ?? null));
    /** @type {(tag: "del" | "ins", sign: string, text: string) => Child} */
    const line = (tag, sign, text) => text !== "null" && h(tag, "", `${sign} ${label}${text}`);
    return before !== after && [line("del", "−", before), line("ins", "+", after)];
  });
  return section(`${what} ${pinned === null ? "is new" : "has changed"}`, h("pre", "diff", lines));
}

/** @param {Party} party @param {() => void} changed */
function differenceBlock({ name, difference }, changed) {
  if (!difference) return null;
  const accept = () => post(["trust", difference.digest]).finally(changed);
  const text = "Exactly what is shown becomes the new pin, and the audit log records it.";
  const ask = () => confirm(`Accept the changes to ${name}?`, text, "Accept", accept);
  return [difference.changes.map(changeBlock), button("primary", ask, "Accept these changes")];
}

/** @param {Tool} tool */
function toolEntry(tool) {
  const head = h("div", "tool", h("code", "clip", tool.name), toolTags(tool));
  return h("div", "tool-entry", head, tool.description && h("p", "muted text", tool.description));
}

/**
 * @param {{name: string, agent?: Agent, party?: Party}} node
 * @param {string[]} callers @param {() => void} changed @param {() => void} close
 */
export function nodeDetails({ name, agent, party }, callers, changed, close) {
  const kind = agent ? AGENT_KINDS[agent.kind].label : "MCP server";
  const title = h("div", "", h("span", "label", kind), h("h3", "", name));
  const isExport = agent?.kind === "export";
  const door =
    agent &&
    (agent.private && !isExport
      ? "Other agents only"
      : (agent.allow?.join(", ") ?? "Every accepted caller"));
  const tasks = h("a", { class: "button", href: address(["tasks"], { agent: name }) }, "Its tasks");
  return [
    h("header", "", title, iconButton("cross", "Close the details", close)),
    agent?.description && h("p", "text", agent.description),
    party?.trouble && banner("bad", "alert", "It does not answer", sentence(party.trouble)),
    facts("pairs", [
      ["Health", party && badge(...health(party))],
      ["Trust", party && badge(...trust(party))],
      ["Effect", agent?.effect && effectTag(agent.effect)],
      ["Model", agent?.model],
      ["Open to", door],
      ["Called by", callers.join(", ")],
      ["Hands work to", agent?.delegates.join(", ")],
      ["Uses", agent?.tools.join(", ")],
    ]),
    party && differenceBlock(party, changed),
    agent && h("div", "ways", !isExport && linkButton(["try", name], "", "Try it"), tasks),
    party && party.tools.length > 0 && section("Tools", gradually(party.tools, 50, toolEntry)),
  ];
}
