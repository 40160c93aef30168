// A chat is a tree, so that an edit or a second attempt loses nothing:
//
//   { id, updated, leaf, messages: [{ parent, role, content, reasoning?, finish?, error?, timings? }] }
//
// `parent` is the index of an earlier message, or -1. `leaf` is that of the last message on show.

export function newChat() {
  const id = Date.now().toString(36) + Math.random().toString(36).slice(2, 8);
  return { id, updated: Date.now(), leaf: -1, messages: [] };
}

export function isChat(chat) {
  const isIndex = (value, limit) => Number.isInteger(value) && value >= -1 && value < limit;
  const isMessage = (message, i) =>
    isIndex(message?.parent, i) &&
    ["user", "assistant"].includes(message.role) &&
    typeof message.content === "string" &&
    [message.reasoning, message.finish, message.error].every((text) => typeof (text ?? "") === "string");
  return (
    Number.isFinite(chat.updated) &&
    Array.isArray(chat.messages) &&
    chat.messages.every(isMessage) &&
    isIndex(chat.leaf, chat.messages.length)
  );
}

export function addMessage(chat, parent, fields) {
  const message = { parent, ...fields };
  chat.leaf = chat.messages.push(message) - 1;
  chat.updated = Date.now();
  return message;
}

// The messages on show, from the first.
export function thread(chat) {
  const messages = [];
  for (let i = chat.leaf; i >= 0; i = chat.messages[i].parent) messages.push(chat.messages[i]);
  return messages.reverse();
}

export function versionsOf(chat, message) {
  return chat.messages.filter((other) => other.parent === message.parent);
}

// Puts a message on show, with the newest of what followed it.
export function showVersion(chat, message) {
  let next = chat.messages.indexOf(message);
  while (next >= 0) {
    chat.leaf = next;
    next = chat.messages.findLastIndex((other) => other.parent === chat.leaf);
  }
}

export function titleOf(chat) {
  const words = (thread(chat)[0]?.content ?? "").slice(0, 400).trim().replace(/\s+/g, " ");
  return [...words].slice(0, 80).join("") || "New chat";
}

// The thread as the API takes it. Empty replies are left out, and many templates insist that roles alternate.
export function historyOf(chat) {
  const turns = [];
  for (const { role, content } of thread(chat).filter((message) => message.content)) {
    if (turns.at(-1)?.role === role) turns.at(-1).content += `\n\n${content}`;
    else turns.push({ role, content });
  }
  return turns;
}
