// The frames of a flame graph. The stored tree has a branch for each thread; frames merge those, from the outermost
// function in or from the leaves out. A frame finds its children only when they are wide enough to be seen.

import { functionById, records } from "./session.js";

/** @typedef {{kind: RoutineKind, name: string, fn: Fn | undefined}} Routine */
/** @typedef {{routine: Routine, parent: Branch | null, children: Branch[], count: number, amount: number, own: Weight}} Branch */
/** @typedef {{count: number, amount: number}} Weight */
/**
 * Stacks that are part of a frame, and the branch that they have come to.
 * @typedef {{at: Branch, weight: Weight}} Strand
 */
/** @typedef {{isInverted: boolean, showsInlined: boolean}} Shape */

/** @type {Routine} */
const FOLDED = { kind: "mark", name: "[small branches]", fn: undefined };

/** @type {(routine: Routine, parent: Branch | null, own: Weight) => Branch} */
function addBranch(routine, parent, own) {
    const branch = { routine, parent, children: [], count: own.count, amount: own.amount, own };
    parent?.children.push(branch);
    return branch;
}

/**
 * The root, whose children are the threads.
 * @param {FlameData} flame
 */
export function growBranches(flame) {
    const routines = records(flame.routines).map(({ kind, name, holder }) => {
        const fn = functionById.get(holder);
        return { kind, name: name ?? fn?.name ?? "?", fn };
    });
    /** @type {Branch[]} */
    const branches = [];
    const nodes = records(flame.nodes);
    for (const node of nodes) branches.push(addBranch(routines[node.routine], branches[node.parent] ?? null, node));
    nodes.forEach(({ foldedCount: count, folded: amount }, index) =>
        count && branches.push(addBranch(FOLDED, branches[index], { count, amount })));
    for (const { parent, count, amount } of branches.slice(1).reverse()) {
        if (!parent) continue;
        parent.count += count;
        parent.amount += amount;
    }
    return branches[0];
}

/**
 * The branches at and under these, as far as `enters` lets the walk go on.
 * @param {Branch[]} branches
 * @param {(branch: Branch) => boolean} enters
 */
export function walk(branches, enters) {
    const met = [...branches];
    for (const branch of met) if (enters(branch)) for (const child of branch.children) met.push(child);
    return met;
}

/** @type {(branch: Branch, shape: Shape) => boolean} */
const isHidden = (branch, shape) => branch.routine.kind === "inlined" && !shape.showsInlined;

/** @type {(at: Branch | null, weight: Weight, shape: Shape) => Strand[]} */
function outwards(at, weight, shape) {
    while (at && isHidden(at, shape)) at = at.parent;
    return at?.parent && at.routine.kind !== "thread" ? [{ at, weight }] : [];
}

/** @type {(at: Branch, shape: Shape) => Strand[]} */
function inwards(at, shape) {
    return walk(at.children, branch => isHidden(branch, shape)).filter(branch => !isHidden(branch, shape))
        .map(branch => ({ at: branch, weight: branch }));
}

export class Frame {
    /**
     * @param {Routine} routine
     * @param {Strand[]} strands
     * @param {Frame | null} parent
     * @param {Shape} shape
     */
    constructor(routine, strands, parent, shape) {
        this.routine = routine;
        this.strands = strands;
        this.parent = parent;
        this.shape = shape;
        this.count = d3.sum(strands, strand => strand.weight.count);
        this.amount = d3.sum(strands, strand => strand.weight.amount);
        /** @type {Frame[] | undefined} */
        this.found = undefined;
    }

    /** @returns {Strand[]} */
    next() {
        const { strands, shape } = this;
        if (!shape.isInverted) return strands.flatMap(({ at }) => inwards(at, shape));
        if (this.parent) return strands.flatMap(({ at, weight }) => outwards(at.parent, weight, shape));
        return walk(strands.map(({ at }) => at), () => true).flatMap(at => at.own.count ? outwards(at, at.own, shape) : []);
    }

    /** @returns {Frame[]} the heaviest first */
    children() {
        return (this.found ??= [...d3.group(this.next(), strand => strand.at.routine)]
            .map(([routine, strands]) => new Frame(routine, strands, this, this.shape))
            .sort((a, b) => b.amount - a.amount));
    }
}

/** @type {(threads: Branch[], name: string, shape: Shape) => Frame} */
export function rootFrame(threads, name, shape) {
    return new Frame({ kind: "mark", name, fn: undefined }, threads.map(at => ({ at, weight: at })), null, shape);
}
