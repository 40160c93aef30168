// The settings, their dialog, and what they add to a request. Each is a text, and an empty one is not sent.
import { byId } from "./dom.js";
import { currentKey, forgetKey } from "./key.js";
import { readRecord, writeRecord } from "./store.js";

const RECORD = "weft.settings";
const dialog = byId("settings");
const form = dialog.querySelector("form");
const fields = [...form.elements].filter((field) => field.name);

let settings;

function adopt(values) {
  const text = (value) => (typeof value === "string" ? value : "");
  settings = Object.fromEntries(fields.map(({ name }) => [name, text(values?.[name])]));
  document.documentElement.dataset.theme = settings.theme;
}

export function requestFor(history) {
  const system = settings.system.trim() ? [{ role: "system", content: settings.system }] : [];
  const request = { messages: [...system, ...history] };
  for (const { name, type } of fields) {
    if (type === "number" && settings[name]) request[name] = Number(settings[name]);
  }
  if (settings.reasoning) request.chat_template_kwargs = { enable_thinking: settings.reasoning === "on" };
  return request;
}

byId("open-settings").onclick = () => {
  for (const field of fields) field.value = settings[field.name];
  byId("forget-key").hidden = !currentKey();
  dialog.showModal();
};

byId("forget-key").onclick = () => {
  forgetKey();
  dialog.close();
};

form.querySelector(".cancel").onclick = () => dialog.close();

form.onsubmit = () => {
  adopt(Object.fromEntries(new FormData(form)));
  writeRecord(RECORD, settings, "The settings");
};

addEventListener("storage", ({ key }) => {
  if (key === RECORD) adopt(readRecord(RECORD));
});

adopt(readRecord(RECORD));
