// The form that asks for a password, or for the name of a public tablespace.

import { Client } from "./client/client.js";
import { html } from "./parts/dom.js";
import { brand, failure } from "./parts/widgets.js";

/**
 * The password stays in the client's memory: in no cookie, and in no storage.
 * @param {HTMLElement} page
 * @returns {Promise<Client>}
 */
export function signIn(page) {
  const { promise, resolve } = /** @type {PromiseWithResolvers<Client>} */ (Promise.withResolvers());
  const linked = new URLSearchParams(location.search).get("tablespace");
  const user = html("input", { name: "user", autocomplete: "username", value: "admin", required: true });
  const password = html("input", {
    name: "password",
    type: "password",
    autocomplete: "current-password",
    required: true,
  });
  const tablespace = html("input", { name: "tablespace", value: linked ?? "", required: true });
  const problem = html("div");

  /** @param {() => Promise<Client>} open */
  const attempt = (open) => (/** @type {Event} */ event) => {
    event.preventDefault();
    problem.replaceChildren();
    open().then(resolve, (error) => problem.replaceChildren(failure(error)));
  };
  const member = html(
    "form",
    { onsubmit: attempt(() => Client.signIn(user.value, password.value)) },
    html("label", {}, "User", user),
    html("label", {}, "Password or token", password),
    html("button", { class: "primary" }, "Sign in"),
  );
  const visitor = html(
    "form",
    { class: "visit", onsubmit: attempt(() => Client.visit(tablespace.value.trim())) },
    html("label", {}, "Public tablespace", tablespace),
    html("button", {}, "Browse"),
  );
  const divider = html("p", { class: "divider" }, "or, without a password");
  page.replaceChildren(
    html(
      "main",
      { class: "sign-in" },
      html("h1", {}, brand()),
      html("div", { class: "card" }, member, divider, visitor),
      problem,
    ),
  );
  (linked ? tablespace : password).focus();
  return promise;
}
