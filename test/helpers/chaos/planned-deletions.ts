// Checks that each DELETE request was in a plan. Only the plans' reports are read, as people see them.
import { sql } from 'kysely';
import { thingIn } from './graphs.js';

/** A request of a terminated run may still be on its way when the next plan is committed. */
const IN_FLIGHT_MS = 10_000;

/** A run's row has only its latest plan, so a trigger notes each. Resolves to a function that reads them, oldest first. */
export async function recordPlans({ db, blobs }) {
  await sql`create table seen_plans (installation text, plan text, at timestamptz default clock_timestamp());
    create function see_plan() returns trigger language plpgsql as
      $$ begin insert into seen_plans values (new.installation, new.plan); return null; end $$;
    create trigger seen after update on runs for each row when (new.plan is distinct from old.plan and new.plan is not null)
      execute function see_plan()`.execute(db);
  return async () => {
    const { rows } = await sql`select * from seen_plans order by at`.execute(db);
    return Promise.all(rows.map(async ({ plan, at }) => ({ at: at.getTime(), ...(await blobs.get(db, plan)).report })));
  };
}

/** The deletions, each `{ object, at }`, that no installation's plan had at their time. */
export const unplanned = (deletions, plans) =>
  deletions.filter(({ object, at }) => !plansInForce(plans, at).some((plan) => deletes(plan, object)));

function plansInForce(plans, at) {
  const made = plans.filter((plan) => plan.at <= at);
  const isReplaced = (plan) =>
    made.some((next) => next.installation === plan.installation && next.at > plan.at && next.at < at - IN_FLIGHT_MS);
  return made.filter((plan) => !isReplaced(plan));
}

function deletes({ waves, deleteFirst = [], replace = [], objects = [], create, update }, object) {
  const going = [...waves.flat(), ...deleteFirst.flat(), ...replace];
  const isObject = (name) => name === object || name.endsWith(`/${object}`);
  const isItsRelease = (name) => !name.includes('/') && thingIn(name) === thingIn(object);
  // An uninstall is one entry. An install or upgrade also replaces its hooks, and prunes Helm's records.
  const isUpkeep = /\/(hook-|sh\.helm\.release\.)/.test(object);
  return (
    going.some((name) => isObject(name) || isItsRelease(name)) ||
    (isUpkeep && [...create, ...update, ...objects.map(({ item }) => item)].some(isItsRelease))
  );
}
