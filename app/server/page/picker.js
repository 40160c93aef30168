// The model that writes the next reply. A server with one model has only its name to show.
import { listModels } from "./api.js";
import { byId } from "./dom.js";
import { readRecord, writeRecord } from "./store.js";

const RECORD = "weft.model";
const picker = byId("picker");

// Undefined until the list has come.
export const chosenModel = () => picker.value || undefined;

export async function showModels() {
  const models = (await listModels()).filter(({ kind = "chat" }) => kind === "chat");
  const names = models.map(({ id }) => id);
  const loaded = models.find(({ status }) => status?.value === "loaded")?.id;
  const name = [chosenModel(), readRecord(RECORD)?.name, loaded].find((n) => names.includes(n)) ?? names[0];
  // New options would close a menu that is open.
  if (String(names) !== String([...picker.options].map(({ value }) => value))) {
    picker.replaceChildren(...names.map((n) => new Option(n, n, false, n === name)));
  }
  picker.hidden = names.length < 2;
  byId("model").classList.toggle("unseen", !picker.hidden);
  byId("model").textContent = name ?? "No model for chat";
}

picker.onchange = () => {
  byId("model").textContent = picker.value;
  writeRecord(RECORD, { name: picker.value }, "The choice of a model");
};
