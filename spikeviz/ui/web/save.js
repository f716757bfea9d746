// A small menu at the plot's save tool. The server answers a choice with the file.
export default (args, tool) => {
  const button = [...Bokeh.index.all_views()].find((view) => view.model.tool === tool);
  const { top, left } = (button?.el.getBoundingClientRect().width ? button : button.parent).el.getBoundingClientRect();
  const menu = Object.assign(document.createElement("div"), { popover: "auto", role: "menu" });
  menu.style.cssText = `inset: ${top}px auto auto ${Math.max(left - 176, 0)}px; margin: 0; padding: 4px;
    border: 1px solid #bcc4cc; border-radius: 6px; background: white; box-shadow: 0 2px 8px #0003`;
  for (const kind of ["svg", "png", "csv"]) {
    const choice = Object.assign(document.createElement("button"), { textContent: kind.toUpperCase() });
    choice.style.cssText = "width: 54px; padding: 5px; border: 0; background: none; color: #2457c5; font: 600 13px system-ui; cursor: pointer";
    choice.onclick = () => {
      tool.tags = [kind];
      menu.remove();
    };
    menu.append(choice);
  }
  menu.ontoggle = (event) => event.newState === "closed" && menu.remove();
  document.body.append(menu);
  setTimeout(() => menu.showPopover());
};
