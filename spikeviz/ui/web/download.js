// Tags of a name and base64 content are a file to save.
if (cb_obj.tags.length === 2) {
  const [download, content] = cb_obj.tags;
  const href = URL.createObjectURL(new Blob([Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0))]));
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  cb_obj.tags = [];
}
