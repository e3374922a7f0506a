// The details of one activity, beside the waterfall.

import { describe } from "./activity.js";
import { get } from "./api.js";
import { decisionBlock } from "./ballots.js";
import { pieces } from "./content.js";
import { fill, h } from "./dom.js";
import { duration, millis, moment, sentence, tokens } from "./format.js";
import { jsonBlock } from "./json.js";
import { badge, banner, effectTag, facts, iconButton, linkButton } from "./widgets.js";

const RESTART =
  "The server stopped while this task ran, and took it up again here. Finished calls were not repeated.";

/** What each kind calls its input and its output. @type {Record<string, string[]>} */
const VALUES = {
  call: ["Arguments", "Result"],
  model: ["", "Reply"],
  work: ["", "Result"],
  question: ["Question", "Answer"],
  approval: ["Arguments", ""],
  unknown_outcome: ["Arguments", ""],
  undecided: ["What the agents were asked", ""],
};

/** @param {string} label @param {Child} body */
export function section(label, body) {
  return h("section", "stack tight", h("h4", "label", label), body);
}

/** A tool usually repeats its data as text. @param {Piece[]} all */
function withoutEcho(all) {
  const data = all.filter((piece) => "data" in piece).map((piece) => JSON.stringify(piece.data));
  return all.filter((piece) => piece.text === undefined || !data.includes(piece.text));
}

/** They may be large, so they are read only when they are looked at. @param {Activity} activity @param {AbortSignal} signal */
function values({ kind, task_id, path }, signal) {
  const labels = VALUES[kind];
  if (!labels || !path) return null;
  const element = h("div", "contents");
  /** @param {{input: Piece[], output: Piece[]}} entry */
  const draw = ({ input, output }) => {
    const sections = [input, withoutEcho(output)].map(
      (all, index) =>
        labels[index] && all.length > 0 && section(labels[index], pieces(task_id, all)),
    );
    fill(element, sections);
  };
  const fail = (/** @type {Error} */ error) =>
    fill(element, h("p", "problem", sentence(error.message)));
  get(["tasks", task_id, "entries", path], {}, signal).then(draw, fail);
  return element;
}

/**
 * @param {Activity} activity @param {Activity} root The task whose page this is.
 * @param {AbortSignal} signal @param {() => void} close
 */
export function inspect(activity, root, signal, close) {
  const { kind, reason, ruling, decision, effect, usage, item_id, ended_at, task_id } = activity;
  const look = describe(activity);
  const from = millis(activity.started_at);
  const offset = from - millis(root.started_at);
  const title = h(
    "div",
    "",
    h("span", "label", look.noun),
    h("h3", "", activity.name || look.title),
  );
  const isChild = kind === "task" && task_id !== root.task_id && activity.state;
  const isWaiting = activity.standing === "waiting";
  return [
    h("header", "", title, iconButton("cross", "Close the details", close)),
    reason && banner(look.tone, "alert", look.outcome, reason),
    kind === "restart" && h("p", "muted", RESTART),
    facts("pairs", [
      ["Outcome", !reason && badge(look.tone, look.outcome)],
      ["Reason given", ruling?.reason],
      ["Step", activity.step],
      ["Effect", kind === "call" && effect && effectTag(effect)],
      ["Tokens", usage && tokens(usage)],
      ["Began", moment(from)],
      ["Into the task", offset > 0 && duration(offset)],
      ["Took", ended_at && kind !== "restart" && duration(millis(ended_at) - from)],
    ]),
    isChild && linkButton(["tasks", task_id], "", "Open this task"),
    item_id &&
      linkButton(
        ["inbox", item_id],
        isWaiting ? "primary" : "",
        isWaiting ? "Review" : "Open the inbox item",
      ),
    decision && decisionBlock(decision),
    typeof ruling?.verdict === "object" && section("Settled as", jsonBlock(ruling.verdict.settle)),
    values(activity, signal),
  ];
}
