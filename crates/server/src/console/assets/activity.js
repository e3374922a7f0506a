// How each kind of activity is named and drawn.

import { agreement, verdictWord } from "./ballots.js";
import { STATES, stateName } from "./format.js";

/** Each kind's icon and name. @type {Record<string, [string, string]>} */
const KINDS = {
  task: ["agent", "Task"],
  call: ["tool", "Call"],
  model: ["model", "Model turn"],
  work: ["code", "Work"],
  step: ["list", "Step"],
  question: ["question", "Question"],
  approval: ["shield", "Approval"],
  unknown_outcome: ["alert", "Unknown outcome"],
  undecided: ["ballot", "Undecided"],
  decision: ["ballot", "Decision"],
  credential: ["key", "Wait for a credential"],
  pause: ["clock", "Pause"],
  restart: ["restart", "Restart"],
};

/** @type {Record<Activity["standing"], [Tone, string]>} */
const STANDINGS = {
  running: ["busy", "Running"],
  waiting: ["wait", "Waiting"],
  done: ["good", "Done"],
  failed: ["bad", "Failed"],
  unknown: ["wait", "Outcome unknown"],
  ruled: ["good", "Ruled"],
  called_off: ["calm", "Called off"],
};

/** @param {Activity} activity @returns {[Tone, string]} */
function standing({ kind, standing, state, ruling, decision, effect }) {
  if (state) return [STATES[stateName(state)].tone, STATES[stateName(state)].label];
  if (ruling)
    return [ruling.verdict === "deny" ? "bad" : "good", `${verdictWord(ruling)} by ${ruling.by}`];
  if (decision && standing === "done") return agreement(decision);
  // What is safe to repeat simply runs again, so nothing is in doubt.
  const isInDoubt = effect === "write" || effect === "irreversible";
  if (standing === "unknown" && !isInDoubt) return ["wait", "Interrupted"];
  if (kind === "question" && standing === "done") return ["good", "Answered"];
  return kind === "restart" ? ["bad", "Taken up again"] : STANDINGS[standing];
}

/** @param {Activity} activity */
export function describe(activity) {
  const { kind, name } = activity;
  const [icon, noun] = KINDS[kind];
  const [tone, outcome] = standing(activity);
  const isNamedAlone = ["task", "call", "model", "work", "question"].includes(kind);
  const title = isNamedAlone ? name || noun : name ? `${noun}: ${name}` : noun;
  const isWork = ["call", "model", "work"].includes(kind) && activity.standing !== "waiting";
  return {
    icon,
    noun,
    tone,
    outcome,
    isWork,
    title: kind === "restart" ? "Server restarted" : title,
  };
}

/** An activity and all beneath it. @param {Activity} activity @returns {Activity[]} */
export function everything(activity) {
  return [activity, ...(activity.children ?? []).flatMap(everything)];
}
