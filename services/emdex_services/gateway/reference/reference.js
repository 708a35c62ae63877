/* global SwaggerUIBundle */

import { storedKey } from "../static/key.js";

const form = document.querySelector("form");

async function show(key) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch("/openapi.json", { headers });
  const body = await response.json();
  form.hidden = response.ok;
  if (!response.ok) {
    form.querySelector("p").textContent = body.error.message;
    return;
  }
  const ui = SwaggerUIBundle({
    spec: body,
    dom_id: "main",
    validatorUrl: null,
    onComplete: () => key && ui.preauthorizeApiKey("bearer", key),
  });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  show(form.elements.key.value.trim());
});
show(storedKey());
