// The shim's files share one function scope, in the order that shim.go gives.
// These are that function's parameters, and the shapes that cross the wire.

/** See Config in shim.go. */
interface Config {
  mode: "record" | "replay";
  endpoint: string;
  run: string;
  visit?: string;
  acceptLanguage?: string;
  nonce?: string;
  tagLine?: number;
  tagOverhead?: number;
  journalLimit?: number;
  keepSecrets?: boolean;
  recordTyping?: boolean;
  watched?: boolean;
  nativeClient?: boolean;
  start?: number;
  seed?: number;
  cookies?: string;
  site?: string;
  journal?: Chunk[];
}

/** See Chunk in journal.go. */
interface Chunk {
  life: string;
  seed: number;
  start: number;
  logs: LogPiece[];
  framed?: boolean;
  withheld?: boolean;
  full?: boolean;
  wanted?: Wanted;
}

interface LogPiece {
  name: string;
  from: number;
  values: any[];
  repeats?: number[];
  deltas?: boolean;
}

interface Wanted {
  base: string;
  srcsets: string[];
  styles: string[];
}

/** A window or a worker's global object. Which interfaces it has depends on the browser. */
type Global = any;

/** Stands in for a native function, which it is given. */
type Handler = (native: Function, self: any, args: any[]) => any;

declare const config: Config;

/** Made at the very end of the spliced text, so that its stack shows where the shim lies. */
declare const shimEnd: Error;
