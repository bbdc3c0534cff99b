/** Opens the portal with the token in a link's fragment. Without one, the visitor's session has ended. */

import { Refusal, post } from "./request.js";
import { find, linkToken } from "./widgets.js";

async function enter() {
  const token = linkToken();
  const notice = find("#closed");
  notice.hidden = Boolean(token);
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  try {
    await post("/v1/sign-in", { token, framed: window !== top });
    location.replace("/webhooks");
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    find("h1", notice).textContent = error.status === 401 ? "This link has expired or was used already" : error.message;
    notice.hidden = false;
  }
}

addEventListener("hashchange", enter);
enter();
