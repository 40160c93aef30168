// The messages of the chat on show.
import { thread, versionsOf } from "./chat.js";
import { byId, setChildren } from "./dom.js";
import { MessageView } from "./message.js";

const scroller = byId("scroller");
const views = new WeakMap();
let lastEnd = 0;

export function scrollToEnd() {
  scroller.scrollTop = scroller.scrollHeight;
  lastEnd = scroller.scrollTop;
}

// It follows a growing reply, unless the user has scrolled up to read.
export function showTranscript(chat, reply, actions) {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  const atEnd = scrollTop === lastEnd || scrollHeight - scrollTop - clientHeight < 8;
  const roots = thread(chat).map((message) => {
    if (!views.has(message)) views.set(message, new MessageView(message, actions));
    const view = views.get(message);
    view.update(versionsOf(chat, message), reply);
    return view.root;
  });
  setChildren(byId("messages"), roots);
  if (atEnd) scrollToEnd();
  else lastEnd = -1;
}

// After a turn to another version, the focus goes to the same arrow there, if that can go further.
export function focusArrow(message, step) {
  const { previous, next } = views.get(message);
  const [same, other] = step < 0 ? [previous, next] : [next, previous];
  (same.disabled ? other : same).focus();
}
