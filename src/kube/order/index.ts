import type { ExpandContext, Expansion } from '../../model/input/index.js';
import { connectTo } from '../api/connect.js';
import { hasCode } from '../api/errors.js';
import { abortable } from '../api/shared-call.js';
import type { Declared } from '../objects/declared.js';
import { mayServe } from '../objects/kinds.js';
import { callsOf } from './api-extensions.js';
import { byCluster, type InferredOrder, inferOrder } from './infer.js';
import { linkLiveMarkers } from './live-markers.js';
import { linkLiveWebhooks } from './live-webhooks.js';
import { Ordering } from './ordering.js';
import { lastDeclared, type Recorded, recordedObjects } from './recorded.js';

const TIMEOUT_MS = 10_000;

type Hints = NonNullable<Expansion<unknown>['hints']>;

/**
 * Infers the edges among the declared objects, and reads the cluster for further order among the orphans. `kept` lists
 * recorded objects that are not declared but are no orphans, such as earlier versions of a versioned resource.
 */
export async function orderObjects(
  declared: Declared[],
  kept: string[],
  context: ExpandContext,
): Promise<InferredOrder & { hints: Hints }> {
  const staying = new Set([...kept, ...declared.map(({ key }) => key)]);
  const orphans = recordedObjects(context).filter(({ record }) => !staying.has(record.key));
  const hasCallers = orphans.length > 0 && declared.some((object) => callsOf(object).length > 0);
  const backends = await lastDeclared(hasCallers ? orphans.filter(({ ref }) => mayServe(ref)) : [], context);
  const inferred = inferOrder(context.installation, declared, backends, orphans);

  const clusters = context.offline ? [] : [...byCluster(orphans).values()];
  const live = (await Promise.all(clusters.map((own) => orderFromLive(own, context)))).flat();
  const notes = live.flatMap(({ notes, problems }) => [...notes, ...problems.map(({ message }) => message)]);
  return { ...inferred, hints: live.flatMap(hintsOf), notes: [...inferred.notes, ...new Set(notes)] };
}

/**
 * Orders one cluster's orphans by live webhooks and annotations. This only adds edges, so if the cluster cannot be
 * read, the plan uses the recorded order and gets a note.
 */
function orderFromLive(orphans: Recorded[], context: ExpandContext): Promise<Ordering[]> {
  const [{ ref }] = orphans as [Recorded];
  const looks = [linkLiveWebhooks, linkLiveMarkers].map(async (look) => {
    const [found, failed] = [new Ordering(`live ${ref.cluster}`), new Ordering(ref.cluster)];
    const looking = connectTo(ref).then((connection) => look(orphans, connection, context, found));
    try {
      await abortable(looking, AbortSignal.timeout(TIMEOUT_MS), 'the cluster');
      return found;
    } catch (error) {
      const note = `Context ${ref.context} could not be read, so live webhooks and annotations add no order to this plan`;
      if (!hasCode(error, 403)) failed.notes.push(note);
      return failed;
    }
  });
  return Promise.all(looks);
}

function hintsOf({ edges, groups }: Ordering): Hints {
  return [...edges, ...groups.map(({ key, edges }) => [key, edges] as const)].flatMap(([from, own]) =>
    own.filter(({ only }) => only !== 'apply').map(({ to, why = '' }) => ({ from, to, why })),
  );
}
