// Builds elements, and brings the page up to date in place. Strings only ever become text nodes.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | false | undefined>} Attributes */

/**
 * @param {Element} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * @param {string} tag A name, and any classes after dots.
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export function html(tag, attributes, ...children) {
  const [name = "div", ...classes] = tag.split(".");
  return fill(document.createElement(name), { class: classes.join(" ") || false, ...attributes }, children);
}

/**
 * @param {string} name
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export function svg(name, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

/** @param {Node} node */
function identity(node) {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
}

/**
 * Gives `shown` the children of `wanted`. Nodes that stay keep their focus, selection and scrolling.
 * @param {Element} shown
 * @param {Element} wanted
 */
export function patch(shown, wanted) {
  const children = [...wanted.childNodes];
  const identities = new Set(children.map(identity));
  for (const old of Array.from(shown.childNodes)) {
    if (!identities.has(identity(old))) old.remove();
  }
  children.forEach((child, index) => {
    const old = shown.childNodes[index] ?? null;
    if (!old || identity(old) !== identity(child)) {
      shown.insertBefore(child, old);
    } else if (old instanceof Element && child instanceof Element) {
      // What is unfolded is the reader's choice.
      for (const name of new Set([...old.getAttributeNames(), ...child.getAttributeNames()])) {
        const value = child.getAttribute(name);
        if (name === "open" || value === old.getAttribute(name)) continue;
        if (value === null) old.removeAttribute(name);
        else old.setAttribute(name, value);
      }
      patch(old, child);
    } else if (old.nodeValue !== child.nodeValue) {
      old.nodeValue = child.nodeValue;
    }
  });
  while (shown.childNodes.length > children.length) shown.lastChild?.remove();
}
