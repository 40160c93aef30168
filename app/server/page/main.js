// Joins the parts: which chat is on show, and what each action does to it. The URL's fragment is its id.
import { addMessage, newChat, showVersion, titleOf, versionsOf } from "./chat.js";
import { byId } from "./dom.js";
import { fitHeight, makeEditor } from "./editor.js";
import { announce, clearWarning, warn } from "./notices.js";
import { showModels } from "./picker.js";
import { replies, stopReply, writeReply } from "./replies.js";
import { closeSidebar, showSidebar } from "./sidebar.js";
import { chats, deleteChat, loadChats, saveChat, watchChats } from "./store.js";
import { focusArrow, scrollToEnd, showTranscript } from "./transcript.js";

const prompt = byId("prompt");
let chat;

const isBusy = () => replies.has(chat.id);

// On a phone that would raise the keyboard over the reply.
function focusPrompt() {
  if (!matchMedia("(pointer: coarse)").matches) prompt.focus();
}

function drawMessages() {
  showTranscript(chat, replies.get(chat.id), actions);
}

function draw() {
  const focused = document.activeElement;
  drawMessages();
  showSidebar(chats, chat, confirmDelete);
  byId("send").hidden = isBusy();
  byId("stop").hidden = !isBusy();
  if (focused.hidden) focusPrompt();
  document.title = chat.messages.length ? `${titleOf(chat)} · weft` : "weft";
}

function openChat() {
  chat = chats.get(location.hash.slice(1)) ?? newChat();
  draw();
  scrollToEnd();
}

function confirmDelete(doomed) {
  if (!confirm(`Delete “${titleOf(doomed)}”?`)) return;
  stopReply(doomed);
  clearWarning();
  deleteChat(doomed);
  if (doomed === chat) history.replaceState(null, "", "#");
  openChat();
  byId("new-chat").focus();
}

async function answer(parent) {
  clearWarning();
  const written = writeReply(chat, parent, drawMessages);
  draw();
  scrollToEnd();
  focusPrompt();
  announce("Writing a reply");
  const message = await written;
  draw();
  announce(message.error ?? message.content);
  // The server may have been started again, with other models.
  if (!message.error) showModels().catch(() => {});
}

const actions = {
  // Returns whether it was done.
  edit(message, content) {
    if (isBusy()) return false;
    const { role, parent } = message;
    if (role === "user") {
      addMessage(chat, parent, { role, content });
      answer(chat.leaf);
    } else {
      addMessage(chat, parent, { role, content, finish: "edited" });
      saveChat(chat);
      draw();
      focusPrompt();
    }
    return true;
  },
  regenerate(message) {
    answer(message.parent);
  },
  turn(message, step) {
    const versions = versionsOf(chat, message);
    const version = versions[versions.indexOf(message) + step];
    showVersion(chat, version);
    saveChat(chat);
    draw();
    focusArrow(version, step);
  },
};

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  if (isBusy() || !prompt.value.trim()) return;
  addMessage(chat, chat.leaf, { role: "user", content: prompt.value });
  history.replaceState(null, "", `#${chat.id}`);
  prompt.value = "";
  fitHeight(prompt);
  answer(chat.leaf);
};

byId("stop").onclick = () => stopReply(chat);

byId("new-chat").onclick = () => {
  if (location.hash) history.pushState(null, "", "#");
  openChat();
  closeSidebar();
  prompt.focus();
};

addEventListener("keydown", (event) => {
  const closesSomething = event.isComposing || document.querySelector("dialog[open], :popover-open");
  if (event.key === "Escape" && !closesSomething) stopReply(chat);
});
addEventListener("hashchange", openChat);

makeEditor(prompt);
loadChats();
watchChats(
  (id) => replies.has(id),
  () => {
    chat = chats.get(chat.id) ?? newChat();
    draw();
  },
);
openChat();
showModels().catch((error) => warn(error.message));
