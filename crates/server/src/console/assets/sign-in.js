// The page for signing in.

import { ROOT, address, request } from "./api.js";
import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { brand } from "./frame.js";
import { attempt, problemLine, prose } from "./widgets.js";

/** @param {{key: string} | {ticket: string}} credential */
export async function signIn(credential) {
  await request(address(["session"]), { method: "POST", body: JSON.stringify(credential) });
}

/** @param {Ways} ways @param {string} why @param {() => void} signedIn */
export function signInPage(ways, why, signedIn) {
  document.title = "Sign in · Crosstie";
  const problem = problemLine();
  if (why) fill(problem, prose(sentence(why)));

  const next = encodeURIComponent(location.pathname.slice(ROOT.pathname.length));
  const providers = ways.providers.map(({ name, url }) =>
    h("a", { class: "button primary", href: `${url}&next=${next}` }, `Continue with ${name}`),
  );
  const hasProviders = providers.length > 0;
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const controls = h(
    "fieldset",
    "stack",
    h("label", "field", ways.has_auth ? "Key or token" : "Operator token", key),
    h("button", `button ${hasProviders ? "" : "primary"}`, "Sign in"),
  );
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(controls, problem, () => signIn({ key: key.value }).then(signedIn));
  };
  const box = h(
    "div",
    "card stack",
    h(
      "div",
      "",
      h("h1", "", "Sign in"),
      h("p", "muted", "See what agents did, and rule on what waits."),
    ),
    problem,
    providers,
    hasProviders && h("div", "or muted", "or"),
    h("form", { onsubmit }, controls),
  );
  const hint = prose("The operator gets a one-time link from `crosstie console`.");
  fill(document.body, h("main", "sign-in", brand(), box, h("p", "muted", hint)));
  if (!hasProviders) key.focus();
}
