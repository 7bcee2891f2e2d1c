// Recursion and bit twiddling: n queens, and shortest paths with a binary heap of structs.
using System;

struct Visit : IComparable<Visit>
{
    public int Node;
    public long Cost;
    public int CompareTo(Visit other) { return Cost.CompareTo(other.Cost); }
}

sealed class Heap<T> where T : IComparable<T>
{
    T[] items = new T[16];
    public int Count { get; private set; }

    public void Push(T item)
    {
        if (Count == items.Length) Array.Resize(ref items, Count * 2);
        int at = Count++;
        for (; at > 0 && item.CompareTo(items[(at - 1) / 2]) < 0; at = (at - 1) / 2) items[at] = items[(at - 1) / 2];
        items[at] = item;
    }

    public T Pop()
    {
        T top = items[0], last = items[--Count];
        int at = 0;
        for (int child; (child = 2 * at + 1) < Count; at = child) {
            if (child + 1 < Count && items[child + 1].CompareTo(items[child]) < 0) child++;
            if (last.CompareTo(items[child]) <= 0) break;
            items[at] = items[child];
        }
        items[at] = last;
        return top;
    }
}

static class Search
{
    static int Queens(int all, int columns, int left, int right)
    {
        int found = columns == all ? 1 : 0;
        for (int free = all & ~(columns | left | right); free != 0; free &= free - 1) {
            int bit = free & -free;
            found += Queens(all, columns | bit, (left | bit) << 1, (right | bit) >> 1);
        }
        return found;
    }

    static long Farthest(int nodes, int start)
    {
        var seen = new bool[nodes];
        var heap = new Heap<Visit>();
        long farthest = 0;
        for (heap.Push(new Visit { Node = start }); heap.Count > 0;) {
            Visit visit = heap.Pop();
            if (seen[visit.Node]) continue;
            seen[visit.Node] = true;
            farthest = visit.Cost;
            for (uint edge = 1; edge <= 4; edge++) {
                uint hash = ((uint)visit.Node * 4 + edge) * 2654435761u;
                int next = (int)(hash % (uint)nodes);
                if (!seen[next]) heap.Push(new Visit { Node = next, Cost = visit.Cost + (hash >> 22) });
            }
        }
        return farthest;
    }

    static void Main()
    {
        long sum = Queens((1 << 14) - 1, 0, 0, 0);
        for (int start = 0; start < 12; start++) sum += Farthest(100003, start);
        Console.WriteLine(sum);
    }
}
