// Decisions with their ballots side by side, and people's rulings.

import { h } from "./dom.js";
import { capital } from "./format.js";
import { exactly } from "./json.js";
import { badge } from "./widgets.js";

/** @type {Record<Ballot["outcome"], [Tone, string, string]>} */
const OUTCOMES = {
  chosen: ["good", "Chosen", "check"],
  outvoted: ["wait", "Outvoted", "alert"],
  failed_check: ["bad", "Failed the check", "cross"],
  error: ["bad", "Error", "cross"],
  timeout: ["bad", "Too late", "clock"],
};

/** A winning `null` has a chosen ballot or a ruling, which no winner has not. @param {Decision} decision */
function hasWinner({ value, ballots }) {
  return value !== null || ballots.some((ballot) => ballot.outcome === "chosen");
}

/** @param {Decision} decision */
export function hasDissent({ ruling, ballots }) {
  return Boolean(ruling) || ballots.some((ballot) => ballot.outcome !== "chosen");
}

/** @param {Decision} decision @returns {[Tone, string]} */
export function agreement(decision) {
  if (!hasWinner(decision)) return ["wait", "No winner"];
  return hasDissent(decision) ? ["wait", "With dissent"] : ["good", "All agreed"];
}

/** @param {Ruling} ruling */
export function verdictWord({ verdict }) {
  if (typeof verdict !== "string") return "Settled";
  return { approve: "Approved", deny: "Denied", retry: "Retried" }[verdict];
}

/** @param {Decision} decision */
export function decisionBlock(decision) {
  const { rule, ruling, round, ballots } = decision;
  const isWon = hasWinner(decision);
  const by = typeof rule === "string" ? capital(rule) : `Quorum of ${rule.quorum}`;
  const how = ruling ? `${verdictWord(ruling)} by ${ruling.by}` : by;
  const where = [how, round > 1 && `round ${round}`, `in ${decision.agents.at(-1)}`];
  const head = h(
    "header",
    "",
    h("strong", "", decision.step),
    h("span", "muted", where.filter(Boolean).join(" · ")),
    badge(...agreement(decision)),
  );
  const cards = ballots.map((ballot) => ballotCard(ballot, isWon));
  const isOwnValue = isWon && !ballots.some((ballot) => ballot.outcome === "chosen");
  const value = isOwnValue && h("p", "", "Settled as ", h("code", "", exactly(decision.value)));
  return h("div", "decision", head, h("ul", "ballots", cards), value);
}

/** @param {Ballot} ballot @param {boolean} isWon */
function ballotCard({ agent, value, outcome, reason }, isWon) {
  const [tone, label, symbol] = OUTCOMES[outcome];
  const said = outcome === "outvoted" ? (isWon ? "Dissent" : "Not enough votes") : label;
  const isSilent = value === null && (outcome === "error" || outcome === "timeout");
  return h(
    "li",
    `ballot ${tone} ${outcome}`,
    h("header", "", h("strong", "", agent), badge(tone, said, symbol)),
    isSilent ? h("p", "muted", "No answer") : h("pre", "", exactly(value, 2)),
    reason && h("p", "muted text", capital(reason)),
  );
}
