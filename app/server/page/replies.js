// The replies that are being written: at most one in each chat, whether or not it is on show.
import { complete } from "./api.js";
import { addMessage, historyOf } from "./chat.js";
import { chosenModel } from "./picker.js";
import { requestFor } from "./settings.js";
import { chats, saveChat } from "./store.js";

// The browser often shares its CPUs with the model, so it does not draw for every token.
const DRAW_MS = 60;
const SAVE_MS = 3000;

// By the chat's id: { message, progress, controller }
export const replies = new Map();

function absorb(reply, chunk) {
  const { message } = reply;
  const { delta, finish_reason } = chunk.choices?.[0] ?? {};
  if (delta?.content) message.content += delta.content;
  if (delta?.reasoning_content) message.reasoning = (message.reasoning ?? "") + delta.reasoning_content;
  if (finish_reason) message.finish = finish_reason;
  if (chunk.timings) message.timings = chunk.timings;
  if (chunk.prompt_progress) reply.progress = chunk.prompt_progress;
}

// Answers the message with index `parent`, and resolves to the answer, also after a failure.
export async function writeReply(chat, parent, draw) {
  const message = addMessage(chat, parent, { role: "assistant", content: "" });
  const reply = { message, progress: null, controller: new AbortController() };
  const { signal } = reply.controller;
  replies.set(chat.id, reply);
  saveChat(chat);

  const save = () => chats.has(chat.id) && saveChat(chat);
  const saving = setInterval(save, SAVE_MS);
  addEventListener("pagehide", save);
  let drawing = null;
  try {
    const request = { model: chosenModel(), ...requestFor(historyOf(chat)) };
    for await (const chunk of complete(request, signal)) {
      absorb(reply, chunk);
      drawing ??= setTimeout(() => {
        drawing = null;
        draw();
      }, DRAW_MS);
    }
  } catch (error) {
    if (signal.aborted) message.finish ??= "stopped";
    else message.error = error.message;
    reply.controller.abort();
  }
  clearInterval(saving);
  removeEventListener("pagehide", save);
  replies.delete(chat.id);
  save();
  return message;
}

export function stopReply(chat) {
  replies.get(chat.id)?.controller.abort();
}
