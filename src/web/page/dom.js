// Builds elements, and brings them up to date. A string only ever becomes a text node.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Content */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @param {Content[]} content
 * @returns {Node[]}
 */
function nodesOf(content) {
  return content.flat(2).flatMap((leaf) => {
    if (!leaf) return [];
    return typeof leaf === 'string' ? document.createTextNode(leaf) : leaf;
  });
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false)
      element.setAttribute(name, value === true ? '' : String(value));
  }
  element.append(...nodesOf(content));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  return fill(document.createElement(tag), attributes, content);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function svg(tag, attributes, ...content) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, content);
}

/** @param {Node} node */
function identity(node) {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute('data-key') : ''}`;
}

/**
 * @param {Node} node
 * @param {Node} wanted
 */
function update(node, wanted) {
  if (!(node instanceof Element && wanted instanceof Element)) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patch(node, [...wanted.childNodes]);
}

/**
 * Gives `parent` this content, but keeps the nodes that it has where tag and `data-key` match, so
 * that focus, selection and a click under way survive. Listeners therefore belong on an ancestor.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function patch(parent, ...content) {
  /** @type {Map<string, ChildNode[]>} */
  const spares = new Map();
  for (const child of parent.childNodes)
    spares.set(identity(child), [...(spares.get(identity(child)) ?? []), child]);

  const children = nodesOf(content).map((wanted) => {
    const kept = spares.get(identity(wanted))?.shift();
    if (kept) update(kept, wanted);
    return kept ?? wanted;
  });
  for (const spare of [...spares.values()].flat()) spare.remove();
  children.forEach((child, index) => {
    const present = parent.childNodes[index] ?? null;
    if (present !== child) parent.insertBefore(child, present);
  });
}

/**
 * Handles clicks on anything inside `root` that has this `data-action`.
 * @param {HTMLElement} root
 * @param {string} action
 * @param {(data: DOMStringMap) => void} handle
 */
export function onAction(root, action, handle) {
  root.addEventListener('click', ({ target }) => {
    const control = target instanceof Element && target.closest(`[data-action="${action}"]`);
    if (control instanceof HTMLElement) handle(control.dataset);
  });
}

/** @param {string} id One that index.html has. */
export function region(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
