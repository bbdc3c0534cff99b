/** Signs in with a typed key, or with the token in a link's fragment. */

import { clearErrors, explain } from "./forms.js";
import { post } from "./request.js";
import { find, linkToken } from "./widgets.js";

/** @type {HTMLFormElement} */
const form = find("form");

/** The page that was asked for, as long as it is one of ours. */
function destination() {
  const next = URL.parse(new URLSearchParams(location.search).get("next") ?? "/", location.origin);
  return next?.origin === location.origin ? next.href : "/";
}

/** @param {{token: string} | {api_key: unknown}} credential */
async function signIn(credential) {
  const button = find("button");
  if (button.ariaBusy) return;
  clearErrors(form);
  button.ariaBusy = "true";
  try {
    await post("/v1/sign-in", credential);
    location.replace(destination());
  } catch (error) {
    button.ariaBusy = null;
    explain(form, error);
  }
}

function redeemLink() {
  const token = linkToken();
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  signIn({ token });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn({ api_key: new FormData(form).get("api_key") });
});
addEventListener("hashchange", redeemLink);
redeemLink();
