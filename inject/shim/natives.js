// Replaces native functions so that ordinary checks cannot tell.

/** @type {Global} */
const realm = globalThis;
const recording = config.mode === "record";
const inWindow = typeof document === "object";

const { apply, construct } = Reflect;
const { defineProperty, getOwnPropertyDescriptor, getPrototypeOf, setPrototypeOf } = Object;
const { parse: parseJSON, stringify } = JSON;

/**
 * Runs work that must not throw into the page.
 * @template T
 * @param {() => T} work
 * @returns {T | undefined}
 */
function attempt(work) {
  try {
    return work();
  } catch {
    return undefined;
  }
}

// A patched Function.prototype.toString, called on this, shows the way to its shim.
const HANDSHAKE = Symbol.for("reprise");

/**
 * @param {Global} global
 * @returns {{ disguises: WeakMap<object, Function>, release: () => void } | undefined}
 */
const shimOf = (global) => attempt(() => apply(global.Function.prototype.toString, HANDSHAKE, []));

// A frame's first page may inherit the global of its blank one, which the parent had patched.
shimOf(realm)?.release();

/** Maps each replacement to its native. Frames of one origin share it, as they can inspect each other. */
const disguises = (inWindow && shimOf(realm.parent)?.disguises) || new WeakMap();

/** @type {(() => void)[]} Undoes what has been done to the global that is being patched. */
let undoing = [];

/**
 * @param {any} owner
 * @param {PropertyKey} name
 * @param {PropertyDescriptor | undefined} change Undefined deletes the property.
 */
function redefine(owner, name, change) {
  /** @param {PropertyDescriptor | undefined} descriptor */
  const set = (descriptor) => (descriptor ? defineProperty(owner, name, descriptor) : delete owner[name]);
  const before = getOwnPropertyDescriptor(owner, name);
  set(change);
  undoing.push(() => set(before));
}

/**
 * @template {Function} F
 * @param {F} replacement
 * @param {Function} native
 * @returns {F}
 */
function disguise(replacement, native) {
  disguises.set(replacement, native);
  defineProperty(replacement, "name", { value: native.name });
  defineProperty(replacement, "length", { value: native.length });
  return setPrototypeOf(replacement, getPrototypeOf(native));
}

/**
 * @param {Function} native
 * @param {Handler} handler
 */
function wrap(native, handler) {
  // Like a native, a method cannot be constructed and has no prototype.
  const { method } = {
    /** @param {any[]} args */
    method(...args) {
      return handler(native, this, args);
    },
  };
  return disguise(method, native);
}

/**
 * Wraps a method, getter or setter where it is defined, if this browser has it.
 * @param {any} object
 * @param {string} name
 * @param {"value" | "get" | "set"} part
 * @param {Handler} handler
 * @returns {Function | undefined} The native.
 */
function wrapProperty(object, name, part, handler) {
  for (let owner = object; owner; owner = getPrototypeOf(owner)) {
    const descriptor = getOwnPropertyDescriptor(owner, name);
    if (descriptor) {
      if (typeof descriptor[part] === "function" && descriptor.configurable) {
        redefine(owner, name, { [part]: wrap(descriptor[part], handler) });
      }
      return descriptor[part];
    }
  }
}

/** @type {(object: any, name: string, handler: Handler) => void} */
const wrapMethod = (object, name, handler) => void wrapProperty(object, name, "value", handler);

/** @type {(object: any, name: string, handler: Handler) => void} */
const wrapSetter = (object, name, handler) => void wrapProperty(object, name, "set", handler);

/**
 * Passes what a getter gives through change.
 * @type {(object: any, name: string, change: (value: any, self: any) => any) => Function | undefined}
 */
const wrapGetter = (object, name, change) =>
  wrapProperty(object, name, "get", (native, self) => change(apply(native, self, []), self));

/**
 * Passes what a method returns through change.
 * @type {(object: any, name: string, change: (result: any, args: any[], self: any) => any) => void}
 */
const wrapResult = (object, name, change) =>
  wrapMethod(object, name, (native, self, args) => change(apply(native, self, args), args, self));

/**
 * Puts methods in the place of the natives of their names. This is for those that
 * pages call in hot loops, where the general wrapper would be felt.
 * @param {any} owner
 * @param {Record<string, Function>} methods
 */
function replaceMethods(owner, methods) {
  for (const [name, method] of Object.entries(methods)) redefine(owner, name, { value: disguise(method, owner[name]) });
}

/**
 * @param {any} owner
 * @param {string} name
 * @param {Function} replacement
 */
function replaceConstructor(owner, name, replacement) {
  const native = owner[name];
  for (const key of Reflect.ownKeys(native)) {
    defineProperty(replacement, key, /** @type {PropertyDescriptor} */ (getOwnPropertyDescriptor(native, key)));
  }
  redefine(native.prototype, "constructor", { value: disguise(replacement, native) });
  redefine(owner, name, { value: replacement });
}

/**
 * @param {any} owner
 * @param {string} name
 * @param {(args: any[]) => any[]} changeArguments
 * @param {(instance: any, args: any[]) => void} [made] Sees each new instance.
 */
function wrapConstructor(owner, name, changeArguments, made) {
  const native = owner?.[name];
  if (typeof native !== "function") return;
  /**
   * @this {any}
   * @param {any[]} args
   * @returns {any}
   */
  function replacement(...args) {
    if (!new.target) return apply(native, this, changeArguments(args));
    const instance = construct(native, changeArguments(args), new.target === replacement ? native : new.target);
    made?.(instance, args);
    return instance;
  }
  replaceConstructor(owner, name, replacement);
}

/** @type {((global: Global) => void)[]} Each file adds how it patches a global. */
const patches = [];

/** @param {Global} global */
function patch(global) {
  /** @type {(() => void)[]} */
  const undo = (undoing = []);
  const release = () => undo.splice(0).reverse().forEach(attempt);
  wrapMethod(global.Function.prototype, "toString", (native, self) =>
    self === HANDSHAKE ? { disguises, release, flush } : apply(native, disguises.get(self) ?? self, []),
  );
  for (const step of patches) attempt(() => step(global));
}

/**
 * FNV-1a, with a final mix so that similar texts give unrelated numbers.
 * @param {string} text
 */
function hash(text, seed = 0) {
  let h = 0x811c9dc5 ^ seed;
  for (let i = 0; i < text.length; i++) h = Math.imul(h ^ text.charCodeAt(i), 0x01000193);
  h = Math.imul(h ^ (h >>> 16), 0x85ebca6b);
  return (h ^ (h >>> 13)) >>> 0;
}

const nativeFetch = realm.fetch.bind(realm);
const nativeSetTimeout = realm.setTimeout.bind(realm);
const nativeNow = performance.now.bind(performance);
const nativeThen = Promise.prototype.then;
const nativeListen = EventTarget.prototype.addEventListener;

/**
 * Listens ahead of the page's own handlers.
 * @type {(target: any, type: string, listener: (event: any) => void) => void}
 */
const listen = (target, type, listener) =>
  apply(nativeListen, target, [type, (/** @type {Event} */ event) => void attempt(() => listener(event)), true]);

const NativeXHR = realm.XMLHttpRequest;
const { open: nativeOpen, send: nativeSend } = NativeXHR?.prototype ?? {};

/**
 * Asks the proxy, and waits. It gives undefined if that fails or is not allowed.
 * @param {string} path
 * @param {string} [body]
 * @returns {string | undefined}
 */
const askProxyNow = (path, body) =>
  attempt(() => {
    const request = new NativeXHR();
    apply(nativeOpen, request, [body === undefined ? "GET" : "POST", config.endpoint + path, false]);
    apply(nativeSend, request, [body]);
    return request.getResponseHeader("Reprise") === "ok" ? request.responseText : undefined;
  });

/** @type {(path: string, body: string, keepalive?: boolean) => Promise<Response>} */
const tellProxy = (path, body, keepalive) =>
  nativeFetch(config.endpoint + path, { method: "POST", body, keepalive, credentials: "omit" });

/** @type {any} */
let typesPolicy;

/**
 * Lets text that the shim made pass a page's Trusted Types.
 * @param {"createHTML" | "createScriptURL"} kind
 * @param {string} text
 */
function trusted(kind, text) {
  typesPolicy ??= attempt(() =>
    realm.trustedTypes.createPolicy("reprise", { createHTML: String, createScriptURL: String }),
  );
  return typesPolicy?.[kind](text) ?? text;
}
