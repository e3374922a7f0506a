// One item of the inbox: all that a person needs in order to rule, and the ruling.

import { Refusal, get, live, parse, post } from "./api.js";
import { decisionBlock, hasDissent, verdictWord } from "./ballots.js";
import { fill, h, show } from "./dom.js";
import { sentence, shortId } from "./format.js";
import { inbox } from "./frame.js";
import { icon } from "./icons.js";
import { KINDS } from "./inbox.js";
import { exactly, jsonBlock } from "./json.js";
import * as ui from "./widgets.js";

const CONSEQUENCES = {
  approval: "Approving makes the call once, with exactly these arguments. Denying fails the step.",
  unknown_outcome: "Look in the other system first. Running it again may repeat its effect.",
  undecided: "The value that you pick wins. Denying fails the step.",
};

/** @param {Item} item @param {boolean} isOpen @param {Session} session */
function request(item, isOpen, session) {
  const task = ui.link(["tasks", item.root_task_id], h("code", "", shortId(item.root_task_id)));
  return ui.facts("facts", [
    ["Requested by", item.caller],
    ["Through", ui.chain(item.agents)],
    ["Asked", ui.ago(item.created_at)],
    ["Counts as denied", isOpen && item.expires_at && ui.ago(item.expires_at)],
    ["Who may rule", [...item.by, "operator"].join(", ")],
    ["Task", session.is_operator && task],
  ]);
}

/** The values that the members gave in the count that has no winner. @param {Item} item */
function candidates(item) {
  const own = item.decisions.filter((decision) => decision.task_id === item.task_id);
  const last = own.findLast((decision) => decision.at <= item.created_at);
  const counted = last?.ballots.filter((ballot) => ballot.outcome === "outvoted") ?? [];
  return [...new Set(counted.map((ballot) => exactly(ballot.value)))];
}

/** @param {Item} item @param {() => void} ruled */
function rulingForm(item, ruled) {
  const problem = ui.problemLine();
  const reason = h("textarea", { rows: 2, placeholder: "Kept in the audit log" });
  const result = h("textarea", {
    rows: 3,
    class: "mono",
    spellcheck: "false",
    placeholder: "JSON",
  });
  const settlement = () => {
    try {
      return parse(result.value);
    } catch {
      throw new Refusal(
        400,
        'to settle, give a value as JSON, such as `{"id": 7}`, `"yes"` or `null`',
      );
    }
  };
  /** @type {(verdict: string, kind: string, symbol: string, label: string) => HTMLElement} */
  const way = (verdict, kind, symbol, label) => {
    const rule = async () => {
      const body = {
        reason: reason.value.trim() || undefined,
        result: verdict === "settle" ? settlement() : undefined,
      };
      await post(["inbox", item.id, verdict], body).finally(ruled);
    };
    return ui.button(kind, () => ui.attempt(controls, problem, rule), icon(symbol), label);
  };
  const picks = candidates(item).map((value) =>
    ui.button("small mono", () => (result.value = value), h("span", "clip", value)),
  );
  const label = item.kind === "undecided" ? "The value that wins" : "Its result, if it happened";
  const ways = {
    approval: [way("approve", "primary", "check", "Approve")],
    unknown_outcome: [
      way("settle", "primary wide", "check", "It happened: settle"),
      way("retry", "", "restart", "Run it again"),
    ],
    undecided: [way("settle", "primary", "check", "Settle")],
  };
  const controls = h(
    "fieldset",
    "card-body stack",
    h("p", "muted", CONSEQUENCES[item.kind]),
    item.kind !== "approval" && h("label", "field", label, result),
    item.kind === "undecided" && h("div", "actions", picks),
    h("label", "field", "Reason", reason),
    problem,
    h("div", "ways", ways[item.kind], way("deny", "danger", "cross", "Deny")),
  );
  return ui.card("Your ruling", null, controls);
}

/** @param {ItemReport} report @param {Session} session */
function outcome({ item, activity }, session) {
  const { ruling, reason, ended_at } = activity;
  const verdict = ruling?.verdict;
  const words = ruling
    ? ui.banner(
        verdict === "deny" ? "bad" : "good",
        verdict === "deny" ? "cross" : "check",
        [`${verdictWord(ruling)} by ${ruling.by} `, ended_at && ui.ago(ended_at)],
        ruling.reason,
      )
    : ui.banner("calm", "ban", "It waits no longer", sentence(reason ?? "its task has ended"));
  const ways = [
    session.is_operator && ui.linkButton(["tasks", item.root_task_id], "primary", "See the task"),
    ui.linkButton(["inbox"], "", "Back to the inbox"),
  ];
  const settled = typeof verdict === "object" && jsonBlock(verdict.settle);
  const body = h("div", { class: "card-body stack", role: "status" }, words, settled);
  return ui.card("Outcome", null, body, h("div", "card-foot ways", ways));
}

/** @param {Item} item */
function ballots({ kind, decisions }) {
  const warning = "Not all agents agreed on the way here. Compare their ballots before you rule.";
  const isSplit = kind !== "undecided" && decisions.some(hasDissent);
  const blocks = ui.gradually(decisions.toReversed(), 20, decisionBlock);
  const body = h(
    "div",
    "card-body stack",
    isSplit && ui.banner("wait", "alert", "Dissent", warning),
    blocks,
  );
  return decisions.length > 0 && ui.card("Ballots", null, body);
}

/** @param {Refusal} refusal */
function missing({ status, message }) {
  const back = ui.linkButton(["inbox"], "", "Back to the inbox");
  if (status === 403)
    return ui.empty("lock", "Someone else must rule on this", sentence(message), back);
  const text = "The link may be wrong, or the item is for a role that you do not have.";
  return ui.empty("search", "There is no such item for you", text, back);
}

/** @param {Visit} visit */
export function itemPage({ main, id, session, signal }) {
  const [head, votes, panel] = [h("div"), h("div", "contents"), h("aside", "ruling")];
  const who = h("section", { class: "card", "aria-label": "Request" });
  let hasRuled = false;
  const ruled = () => {
    hasRuled = true;
    refresh();
    inbox.refresh();
  };
  /** @param {Item} item */
  const page = (item) => {
    const title = item.kind === "undecided" ? "What the agents were asked" : "Exact arguments";
    const values = ui.card(title, null, h("div", "card-body", jsonBlock(item.arguments, Infinity)));

    return [
      ui.crumbs(ui.link(["inbox"], "Inbox"), h("code", "", item.id)),
      head,
      h("div", "with-aside", h("div", "stack", who, values, votes), panel),
    ];
  };
  const read = async () => {
    /** @type {ItemReport} */
    const report = await get(["inbox", id], {}, signal);
    const { item } = report;
    const isOpen = report.activity.standing === "waiting";
    const kind = KINDS[item.kind];
    show(main, item.id, () => page(item));
    show(head, isOpen, () =>
      ui.pageHead(
        isOpen ? `${item.kind === "approval" ? "Approve" : "Settle"} ${item.callee}` : item.callee,
        [
          ui.badge(isOpen ? "wait" : "calm", kind.label, kind.icon),
          ui.prose(` It ${isOpen ? "waits" : "waited"} because ${item.reason}.`),
        ],
      ),
    );
    show(who, isOpen, () => request(item, isOpen, session));
    show(votes, item.decisions, () => ballots(item));
    show(panel, isOpen, () => (isOpen ? rulingForm(item, ruled) : outcome(report, session)));
    if (hasRuled && !isOpen) panel.querySelector("a")?.focus();
    return isOpen ? 1500 : Infinity;
  };
  fill(main, ui.loading());
  const refresh = live(signal, read, (refusal) => fill(main, missing(refusal)));
}
