// The order in which filters, catch blocks and finally blocks run, and the variables that they see.
using System;

static class Handlers
{
    static bool Note(string text, bool result = true) { Console.Write(text + " "); return result; }
    static bool Throw(string message) { throw new InvalidOperationException(message); }

    static void FiltersRunBeforeUnwinding()
    {
        try {
            try { try { Throw("x"); } finally { Note("inner-finally"); } }
            catch (Exception) when (Note("declines", false)) { Note("wrong"); }
            finally { Note("outer-finally"); }
        } catch (Exception) when (Note("accepts")) { Note("caught"); }
    }

    static void FilterThatThrows()
    {
        try { Throw("first"); }
        catch (Exception) when (Throw("second")) { Note("wrong"); }
        catch (Exception e) { Note(e.Message); }
    }

    static void FinallyReplacesException()
    {
        try { try { Throw("first"); } finally { Throw("second"); } }
        catch (Exception e) { Note(e.Message); }
    }

    static void CatchInsideFinally()
    {
        try {
            try { Throw("outer"); }
            finally { try { Throw("inner"); } catch (Exception e) { Note(e.Message); } finally { Note("nested"); } }
        } catch (Exception e) { Note(e.Message); }
    }

    static void RethrowAfterAnother()
    {
        try {
            try { Throw("kept"); }
            catch { try { Throw("dropped"); } catch { } throw; }
        } catch (Exception e) { Note(e.Message); }
    }

    static void ThrownObjectIsWrapped()
    {
        var thrower = new System.Reflection.Emit.DynamicMethod("Throw", null, new[] { typeof(object) });
        thrower.GetILGenerator().Emit(System.Reflection.Emit.OpCodes.Ldarg_0);
        thrower.GetILGenerator().Emit(System.Reflection.Emit.OpCodes.Throw);
        try { ((Action<object>)thrower.CreateDelegate(typeof(Action<object>)))("text"); }
        catch (System.Runtime.CompilerServices.RuntimeWrappedException e) { Note("wrapped " + e.WrappedException); }
    }

    static int Leaves(int how)
    {
        int value = 1;
        for (int i = 0; i < 2; i++) {
            try {
                try {
                    if (how == 0) continue;
                    if (how == 1) break;
                    if (how == 2) return value;
                    goto done;
                } finally { value += 10; }
            } finally { value *= 2; }
        }
        value += 1000;
    done:
        return value;
    }

    static void VariablesSurvive()
    {
        int count = 0;
        long sum = 0;
        double real = 0.5;
        int[] data = { 3, 0, 5, 0 };
        for (int i = 0; i <= data.Length; i++) {
            try { count++; real *= 2; sum += 30 / data[i]; count += 10; }
            catch (DivideByZeroException) when ((sum += 100) > 0) { real += count; }
            catch (IndexOutOfRangeException) { sum = -sum; }
        }
        Note(count + " " + sum + " " + real);
    }

    static int Unwind(int depth, ref int finallies)
    {
        try { return depth == 0 ? ((string)null).Length : Unwind(depth - 1, ref finallies) + 1; }
        finally { finallies++; }
    }

    static unsafe void StackMemorySurvives(int count)
    {
        int* memory = stackalloc int[count];
        memory[count - 1] = 42;
        int finallies = 0;
        try { Unwind(200, ref finallies); }
        catch (NullReferenceException) when (Note("filter " + memory[count - 1])) { Note(finallies + " " + memory[0]); }
        Note("" + memory[count - 1]);
    }

    static void Main()
    {
        foreach (Action test in new Action[] { FiltersRunBeforeUnwinding, FilterThatThrows, FinallyReplacesException,
                     CatchInsideFinally, RethrowAfterAnother, ThrownObjectIsWrapped, VariablesSurvive, () => StackMemorySurvives(100),
                     () => Note(Leaves(0) + " " + Leaves(1) + " " + Leaves(2) + " " + Leaves(3)) }) {
            test();
            Console.WriteLine(".");
        }
    }
}
