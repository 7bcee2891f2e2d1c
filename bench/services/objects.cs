// Allocation, delegates, casts, exceptions and the collector's services.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

interface ISource<out T> { T Next(); }

class Base : ISource<string>
{
    public string Next() => "";
    public virtual int Step(int value) => value;
    public virtual T Same<T>(T value) => value;
}

class Derived : Base { public override int Step(int value) => value + 1; }

class Finalizable { ~Finalizable() { } }

static class Program
{
    static object kept, subject = new Derived();
    static int sum;
    [ThreadStatic] static int ownSum;

    static int Identity(int value) => value;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void ThrowBelow(int depth)
    {
        if (depth == 0)
            throw new InvalidOperationException();
        ThrowBelow(depth - 1);
        sum++;
    }

    static void Drain()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    static void Allocation()
    {
        Measure.Case("new object", n => { for (int i = 0; i < n; i++) kept = new Derived(); });
        foreach (int size in new[] { 16, 200, 1000, 3000, 10000, 400000 })
            Measure.Case($"new byte[{size}]", n => { for (int i = 0; i < n; i++) kept = new byte[size]; });
        Measure.Case("new int[3, 3]", n => { for (int i = 0; i < n; i++) kept = new int[3, 3]; });
        Measure.Case("box a nullable", n => { for (int i = 0; i < n; i++) sum += ((int?)(kept = (int?)i)).Value; });
    }

    static void Calls()
    {
        var target = (Base)subject;
        Func<int, int> identity = Identity;
        Action nothing = () => { };
        Measure.Case("make a closure", n => { for (int i = 0; i < n; i++) { int own = i; kept = new Func<int>(() => own); } });
        Measure.Case("make a static delegate", n => { for (int i = 0; i < n; i++) kept = new Func<int, int>(Identity); });
        Measure.Case("call a static delegate", n => { for (int i = 0; i < n; i++) sum += identity(i); });
        Measure.Case("combine delegates", n => { for (int i = 0; i < n; i++) kept = nothing + nothing; });
        Measure.Case("generic virtual call", n => { for (int i = 0; i < n; i++) sum += target.Same(i); });
        Measure.Case("thread static", n => { for (int i = 0; i < n; i++) ownSum += i; });
    }

    static void Casts()
    {
        var array = new Base[4];
        var element = (Base)subject;
        Measure.Case("is an interface", n => { for (int i = 0; i < n; i++) if (subject is ISource<string>) sum++; });
        Measure.Case("is a variant interface", n => { for (int i = 0; i < n; i++) if (subject is ISource<object>) sum++; });
        Measure.Case("covariant store", n => { for (int i = 0; i < n; i++) array[i & 3] = element; });
        Measure.Case("GetType", n => { for (int i = 0; i < n; i++) kept = subject.GetType(); });
    }

    static void Exceptions()
    {
        Base none = null;
        foreach (int depth in new[] { 1, 20 })
            Measure.Case($"throw through {depth} frames", n => {
                for (int i = 0; i < n; i++) try { ThrowBelow(depth - 1); } catch (InvalidOperationException) { }
            });
        Measure.Case("null reference", n => { for (int i = 0; i < n; i++) try { none.Step(i); } catch (NullReferenceException) { } });
        Measure.Case("format a stack trace", n => { for (int i = 0; i < n; i++) try { ThrowBelow(5); } catch (Exception e) { kept = e.StackTrace; } });
    }

    static void Collector()
    {
        Measure.Case("empty collection", n => { for (int i = 0; i < n; i++) GC.Collect(); });
        Measure.Case("hash a new object", n => { for (int i = 0; i < n; i++) sum += new object().GetHashCode(); });
        Measure.Case("GCHandle", n => { for (int i = 0; i < n; i++) GCHandle.Alloc(subject).Free(); });
        Measure.Case("finalizable object", n => { for (int i = 0; i < n; i++) kept = new Finalizable(); Drain(); });
        Measure.Case("weak reference", n => { for (int i = 0; i < n; i++) kept = new WeakReference(new object()); Drain(); });
        Measure.Case("weak table entry", n => {
            var table = new ConditionalWeakTable<object, object>();
            for (int i = 0; i < n; i++) table.Add(new object(), subject);
        });
    }

    static void Main()
    {
        Allocation();
        Calls();
        Casts();
        Exceptions();
        Collector();
    }
}
