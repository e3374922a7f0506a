// One task: where it stands and why, its timeline, its conversation and its artifacts.

import { describe, everything } from "./activity.js";
import { address, follow, post } from "./api.js";
import { composer } from "./composer.js";
import { formOf, showArtifacts, showMessages, textOf } from "./content.js";
import { fill, h, show } from "./dom.js";
import {
  STATES,
  count,
  duration,
  hasEnded,
  millis,
  moment,
  shortId,
  stateName,
  tokens,
} from "./format.js";
import { KINDS } from "./inbox.js";
import { waterfall } from "./waterfall.js";
import * as ui from "./widgets.js";

const MOST_NOTICES = 5;

/**
 * Keeps in `parent` why a task is not simply done: its failure, its progress, or what it waits for.
 *
 * @param {Element} parent @param {Story} story @param {boolean} withQuestion
 */
export function showNotices(parent, { summary, status, timeline }, withQuestion) {
  const [state, text] = [stateName(summary.state), textOf(status)];
  const items = everything(timeline).filter((each) => each.item_id && each.standing === "waiting");
  show(parent, [state, text, items], () => {
    const { tone, icon, label } = STATES[state];
    const reviews = items.slice(0, MOST_NOTICES).map((item) => {
      const title = `${item.name} waits for a person`;
      const kind = KINDS[/** @type {Item["kind"]} */ (item.kind)];
      const review = ui.linkButton(["inbox", item.item_id ?? ""], "primary small", "Review");
      return ui.banner(
        "wait",
        describe(item).icon,
        title,
        `${kind.label} · inbox item ${item.item_id}`,
        review,
      );
    });
    const rest = items.length - MOST_NOTICES;
    const isSaid =
      state === "auth-required" ? items.length > 0 : state === "input-required" && !withQuestion;
    const title = state === "input-required" ? "It waits for its caller's answer" : label;
    return [
      text && !isSaid && state !== "completed" && ui.banner(tone, icon, title, text),
      reviews,
      rest > 0 && h("p", "", ui.link(["inbox"], `${count(rest, "more item")} in the inbox`)),
    ];
  });
}

/** Whether a question is open, or a tool waits to hear that its caller has acted elsewhere. @param {Story} story */
export function awaitsMessage({ summary, timeline }) {
  const state = stateName(summary.state);
  const isErrand = (/** @type {Activity} */ each) =>
    each.kind === "call" && each.standing === "waiting";
  return (
    state === "input-required" || (state === "auth-required" && everything(timeline).some(isErrand))
  );
}

/** @param {string} id @param {() => void} changed */
export function cancelButton(id, changed) {
  const text =
    "Its children are canceled too, and its questions and approvals are withdrawn. What it has already done stays done.";
  const cancel = () => post(["tasks", id, "cancel"]).finally(changed);
  return ui.button(
    "danger",
    () => ui.confirm("Cancel this task?", text, "Cancel the task", cancel),
    "Cancel task",
  );
}

/** @param {Summary} summary @param {() => void} changed */
function heading({ id, agent, state, parent_id }, changed) {
  document.title = `${agent} ${shortId(id)} · Crosstie`;
  const parent = parent_id && ui.link(["tasks", parent_id], "Parent task");
  const title = h(
    "div",
    "title-line",
    h("h1", "", agent),
    h("span", { role: "status" }, ui.stateBadge(state)),
  );
  const whole = h("p", "muted title-line", h("code", "", id), ui.copyButton("the task's id", id));
  const json = {
    class: "button",
    href: address(["admin", "tasks", id]),
    download: `task-${id}.json`,
  };
  const actions = h(
    "div",
    "actions",
    h("a", json, "Download JSON"),
    !hasEnded(state) && cancelButton(id, changed),
  );
  return [
    ui.crumbs(ui.link(["tasks"], "Tasks"), parent, h("code", "", shortId(id))),
    h("header", "page-head", h("div", "", title, whole), actions),
  ];
}

/** @param {Story} story */
function overview({ summary: { caller, context_id }, timeline }) {
  const all = everything(timeline);
  const many = (/** @type {string} */ kind) => all.filter((each) => each.kind === kind).length;
  const { started_at, ended_at, usage } = timeline;
  const work = [
    many("call") > 0 && count(many("call"), "call"),
    many("task") > 1 && count(many("task") - 1, "delegation"),
  ];
  /** @type {[string, string | false | undefined][]} */
  const plain = [
    ["Started", moment(millis(started_at))],
    ["Took", ended_at && duration(millis(ended_at) - millis(started_at))],
    ["Work", work.filter(Boolean).join(", ")],
    [usage ? `Tokens in ${count(usage.turns, "turn")}` : "", usage && tokens(usage)],
    ["Restarts", many("restart") > 0 && String(many("restart"))],
  ];
  /** @type {(query: Record<string, string>, text: Child) => HTMLElement} */
  const others = (query, text) => h("a", { href: address(["tasks"], query) }, text);
  const make = () =>
    ui.facts("facts", [
      ["Caller", others({ caller }, caller)],
      [
        "Context",
        others(
          { context_id },
          h("code", "", context_id.length > 24 ? shortId(context_id) : context_id),
        ),
      ],
      ...plain,
    ]);
  return { plain, make };
}

/** @param {Visit} visit */
export function taskPage({ main, id, session, signal }) {
  const [head, notices, facts] = [h("div"), h("div", "stack tight notices"), h("section", "card")];
  const [messages, answer] = [h("div", "stack"), h("div", "contents")];
  const [artifacts, none] = [h("div", "stack"), h("div", "contents")];
  const timeline = waterfall(signal);
  const halves = h(
    "div",
    "halves",
    ui.card("Conversation", null, h("div", "card-body stack", messages, answer)),
    ui.card("Artifacts", null, h("div", "card-body", artifacts, none)),
  );

  /** @param {Story} story */
  const answerBox = ({ summary, status }) => {
    /** @param {object[]} parts @param {string} message_id */
    const send = (parts, message_id) =>
      post(["agents", summary.agent, "messages"], { parts, message_id, task_id: id }).finally(
        refresh,
      );
    const box = composer(send);
    box.ask("Your answer", formOf(status));
    return box.element;
  };
  /** @param {Story} story */
  const draw = (story) => {
    const { summary } = story;
    show(main, id, () => [head, h("div", "stack", notices, facts, timeline.element, halves)]);
    show(head, summary.state, () => heading(summary, refresh));
    showNotices(notices, story, true);
    const { plain, make } = overview(story);
    show(facts, plain, make);
    timeline.update(story.timeline);
    showMessages(messages, story, summary.caller);
    const isOurs = summary.caller === session.sends_as && !summary.parent_id;
    const isAsked = isOurs && awaitsMessage(story);
    show(answer, isAsked && story.messages.length, () => isAsked && answerBox(story));
    showArtifacts(artifacts, story);
    const nothing = hasEnded(summary.state)
      ? "This task gave no result."
      : "Results appear here as they come.";
    show(
      none,
      story.artifacts.length > 0 || nothing,
      () => !story.artifacts.length && h("p", "muted", nothing),
    );
  };
  const missing = () => {
    const back = ui.linkButton(["tasks"], "", "All tasks");
    fill(
      main,
      ui.empty(
        "search",
        "There is no such task",
        "The id may be wrong, or the task has been purged.",
        back,
      ),
    );
  };
  fill(main, ui.loading());
  const refresh = follow(id, signal, draw, missing);
}
