// The API key, and the dialog that asks for it.
import { byId } from "./dom.js";
import { readRecord, removeRecord, writeRecord } from "./store.js";

// Servers behind one proxy share the browser's storage, and must not be sent each other's keys.
const RECORD = `weft.key.${location.pathname}`;
const dialog = byId("key");
const form = dialog.querySelector("form");

let key = readRecord(RECORD)?.key;
let asking = null;

export const currentKey = () => key;

export function forgetKey() {
  key = undefined;
  removeRecord(RECORD);
}

// Resolves to whether the user gave one. Requests that are refused together share one question.
export function askForKey() {
  asking ??= new Promise((resolve) => {
    let given = false;
    byId("key-reason").textContent = key ? "It refused the last one." : "It will be kept in this browser.";
    form.onsubmit = () => {
      given = true;
      key = form.elements.key.value.trim();
      writeRecord(RECORD, { key }, "The key");
    };
    dialog.onclose = () => {
      form.reset();
      asking = null;
      resolve(given);
    };
    dialog.showModal();
  });
  return asking;
}

form.querySelector(".cancel").onclick = () => dialog.close();
