// Derives the types that the scripts use from wire.d.ts, which `npm run types` generates from the server's Python.
import type {
  Created,
  Questions,
  RunListing,
  SavedRunListing,
  Snapshots,
  Talk,
  TalkPhoto,
} from "../wire.js";

export type Question = keyof Questions;
export type RequestTo<Q extends Question> = Questions[Q]["request"];
export type ReplyTo<Q extends Question> = Questions[Q]["reply"];

/** A question is about either a labelled folder or a picture. */
export type FolderQuestion = { [Q in Question]: "folder" extends keyof RequestTo<Q> ? Q : never }[Question];
export type PictureQuestion = Exclude<Question, FolderQuestion>;

/** The page's form of a request about a picture. It has the scene's names for pictures, and the camera's frame. */
export type SceneRequest<Q extends PictureQuestion> = RequestTo<Q> & { patch_size: number; frame: number };

/** The page's form of a request about a folder. `opened` and `training_opened` tell one folder from the next. */
export type FolderRequest<Q extends FolderQuestion> = Omit<RequestTo<Q>, "folder"> & { opened: number; training_opened?: number };

/** The JSON with which the server answers a path that is not a question. */
export type ResponseAt<Path extends string> = Path extends "runs"
  ? (RunListing | SavedRunListing)[]
  : Path extends "runs/new" | `folders/new${string}`
    ? Created
    : Path extends `runs/${string}`
      ? Snapshots
      : Path extends "talk-photo"
        ? TalkPhoto
        : Path extends `talks${string}`
          ? Talk
          : unknown;
