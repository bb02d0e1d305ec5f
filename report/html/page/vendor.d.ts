// What the page uses of the libraries in ../vendor.

interface VNode {
    readonly type: unknown;
}

declare const preact: {
    h(type: unknown, props: object | null, ...children: unknown[]): VNode;
    render(node: VNode, parent: Element): void;
};

declare const preactHooks: {
    useState<T>(initial: T | (() => T)): [T, (next: T | ((previous: T) => T)) => void];
    useMemo<T>(make: () => T, inputs: unknown[]): T;
    useRef<T>(initial: T): { current: T };
    useLayoutEffect(effect: () => void | (() => void), inputs?: unknown[]): void;
};

declare const htm: {
    bind(h: typeof preact.h): (strings: TemplateStringsArray, ...values: unknown[]) => VNode;
};

declare const d3: {
    ticks(start: number, stop: number, count: number): number[];
    range(start: number, stop: number, step?: number): number[];
    sum<T>(items: Iterable<T>, value: (item: T) => number): number;
    max<T>(items: Iterable<T>, value: (item: T) => number): number | undefined;
    min<T>(items: Iterable<T>, value: (item: T) => number): number | undefined;
    greatest<T>(items: Iterable<T>, value: (item: T) => number): T | undefined;
    least<T>(items: Iterable<T>, value: (item: T) => number): T | undefined;
    group<T, K>(items: Iterable<T>, key: (item: T) => K): Map<K, T[]>;
    rollup<T, K, V>(items: Iterable<T>, reduce: (group: T[]) => V, key: (item: T) => K): Map<K, V>;
};
