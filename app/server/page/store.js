// What the browser keeps: a record of JSON in localStorage for each chat, so that a damaged one, or one that
// no longer fits, costs no other. One that cannot be read is left as it is, for it may be a newer weft's.
import { isChat } from "./chat.js";
import { warn } from "./notices.js";

const VERSION = 1;
const CHAT = "weft.chat.";

// Even to name localStorage throws where the user has turned it off.
function attempt(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

export function readRecord(name) {
  const record = attempt(() => JSON.parse(localStorage.getItem(name)));
  return record?.version === VERSION ? record : null;
}

// Returns whether it was kept. `what` is for the warning.
export function writeRecord(name, record, what) {
  try {
    localStorage.setItem(name, JSON.stringify({ ...record, version: VERSION }));
    return true;
  } catch (error) {
    const cause = error.name === "QuotaExceededError" ? "is full. Delete a chat for room" : "is turned off";
    warn(`${what} could not be saved: the browser's storage ${cause}.`);
    return false;
  }
}

export function removeRecord(name) {
  attempt(() => localStorage.removeItem(name));
}

// By id. This has the chats that could not be saved too, for as long as the page is open.
export const chats = new Map();
const unsaved = new Set();

function loadChat(name) {
  const record = readRecord(name);
  if (!record || !isChat(record)) return false;
  const id = name.slice(CHAT.length);
  chats.set(id, { ...record, id });
  return true;
}

export function loadChats() {
  const names = (attempt(() => Object.keys(localStorage)) ?? []).filter((name) => name.startsWith(CHAT));
  const count = names.filter((name) => !loadChat(name)).length;
  const noun = count === 1 ? "chat" : "chats";
  if (count) warn(`Left out ${count} saved ${noun}: damaged, or from a newer weft.`);
}

export function saveChat(chat) {
  chats.set(chat.id, chat);
  if (writeRecord(CHAT + chat.id, chat, "This chat")) unsaved.delete(chat.id);
  else unsaved.add(chat.id);
}

export function deleteChat(chat) {
  chats.delete(chat.id);
  unsaved.delete(chat.id);
  removeRecord(CHAT + chat.id);
  for (const id of [...unsaved]) saveChat(chats.get(id));
}

// Follows what other tabs do, but not to a chat of which this tab has more than the store.
export function watchChats(isBusy, onChange) {
  addEventListener("storage", ({ key, newValue }) => {
    const id = key?.startsWith(CHAT) && key.slice(CHAT.length);
    if (!id || unsaved.has(id) || isBusy(id)) return;
    if (newValue === null) chats.delete(id);
    else loadChat(key);
    onChange();
  });
}
