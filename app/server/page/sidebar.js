// The list of chats, newest first.
import { titleOf } from "./chat.js";
import { byId, element, iconButton } from "./dom.js";

export function closeSidebar() {
  byId("sidebar").togglePopover(false);
}

export function showSidebar(chats, current, onDelete) {
  const list = byId("chats");
  const focused = list.contains(document.activeElement) && document.activeElement.hash;
  const rows = [...chats.values()]
    .sort((a, b) => b.updated - a.updated)
    .map((chat) => {
      const title = titleOf(chat);
      const link = element("a", { href: `#${chat.id}`, title, dir: "auto", onclick: closeSidebar }, [title]);
      if (chat === current) link.setAttribute("aria-current", "page");
      return element("li", {}, [link, iconButton("delete", `Delete “${title}”`, () => onDelete(chat))]);
    });
  list.replaceChildren(...rows);
  rows.find((row) => row.firstChild.hash === focused)?.firstChild.focus();
}
