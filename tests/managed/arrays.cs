// Arrays: bounds, covariance, several dimensions, System.Array and Buffer.
using System;
using System.Collections.Generic;

static class Arrays
{
    static void Try(string what, Func<object> action)
    {
        object result;
        try { result = action(); }
        catch (Exception e) { result = e.GetType().Name; }
        var items = new List<object>();
        foreach (object item in result as Array ?? new[] { result })
            items.Add(item ?? "null");
        Console.WriteLine(what + ": " + string.Join(",", items));
    }

    static Array Copied(Array from, Array to) { Array.Copy(from, to, from.Length); return to; }
    static Array Stored(Array array, object value) { array.SetValue(value, 0); return array; }
    static void Assign(ref object variable) { variable = 1; }

    static void Main()
    {
        int[] numbers = { 1, 2, 3, 4, 5 };
        int negative = -numbers[0];
        Try("past the end", () => numbers[5]);
        Try("negative index", () => numbers[negative]);
        Try("wide index", () => IntPtr.Size == 8 ? numbers[(1L << 32) - negative] : numbers[5]);
        Try("negative length", () => new int[negative]);
        Try("null", () => ((int[])null).Length);
        Try("covariant store", () => ((object[])new string[1])[0] = 1);
        Try("covariant null", () => ((object[])new string[1])[0] = null);
        Try("covariant address", () => { Assign(ref ((object[])new string[1])[0]); return 0; });
        Try("native integers", () => (IntPtr.Size == 8 ? new ulong[0] : (object)new uint[0]) is IntPtr[]);
        Try("narrow elements", () => new object[] { new sbyte[] { -1 }[0] + 0, new ushort[] { 65535 }[0] + 0, new[] { 1.5f, 2, 3, 4 }[3] });

        var cube = new long[2, 3, 4];
        cube[1, 2, 3] = 7;
        cube[0, 1, 2] += 5;
        Try("cube", () => new object[] { cube.Rank, cube.Length, cube.GetLength(1), cube.GetUpperBound(2), cube.GetValue(1, 2, 3), cube[0, 1, 2] });
        Try("cube bound", () => cube[0, 3, 0]);
        Try("cube rank", () => cube.GetValue(0, 0));
        Try("cube dimension", () => cube.GetLength(3));
        Try("grid", () => new[,] { { 1, 2 }, { 3, 4 } }.Clone());
        Try("grid store", () => ((object[,])new string[1, 1])[0, 0] = 1);
        var shifted = (string[,])Array.CreateInstance(typeof(string), new[] { 2, 1 }, new[] { -1, 10 });
        shifted[0, 10] = "here";
        shifted.SetValue("there", -1, 10);
        Try("lower bounds", () => shifted);
        Try("below the bound", () => shifted[0, 9]);
        Array fromFive = Array.CreateInstance(typeof(int), new[] { 2 }, new[] { 5 });
        fromFive.SetValue(8, 6);
        Try("one dimension", () => new object[] { fromFive.GetType(), fromFive.GetLowerBound(0), fromFive.GetValue(6) });
        Try("negative instance", () => Array.CreateInstance(typeof(int), -1));

        Try("overlap", () => { var a = (int[])numbers.Clone(); Array.Copy(a, 0, a, 1, 4); return a; });
        Try("clear", () => { var a = (int[])numbers.Clone(); Array.Clear(a, 1, 2); return a; });
        Try("too short", () => Copied(numbers, new int[4]));
        Try("widen", () => Copied(new sbyte[] { -3 }, new double[1]));
        Try("narrow", () => Copied(numbers, new short[5]));
        Try("box", () => Copied(numbers, new IComparable[5]));
        Try("unbox", () => Copied(new object[] { 1, 2 }, new int[2]));
        Try("downcast", () => Copied(new object[] { "s", 2 }, new string[2]));
        Try("unrelated", () => Copied(new[] { "s" }, new Version[1]));
        Try("enums", () => Copied(new[] { DayOfWeek.Friday }, new int[1]));
        Try("store nullable", () => Stored(new int?[2], 4));
        Try("store null", () => Stored(new[] { 9 }, null));
        Try("store wider", () => Stored(new ulong[1], uint.MaxValue));
        Try("store real", () => Stored(new float[1], -5L));
        Try("store signed", () => Stored(new uint[1], 1));
        Try("store text", () => Stored(new int[1], "1"));

        IList<int> list = numbers;
        Try("as a list", () => new object[] { list.Count, list[4], list.IndexOf(3), list.Contains(6), list[0] = 6, list.IsReadOnly });
        Try("list add", () => { list.Add(1); return 0; });
        Try("sort", () => { var a = new[] { "pear", "fig", "apple" }; Array.Sort(a, string.CompareOrdinal); Array.Reverse(a); return a; });
        Try("bytes", () => { var b = new byte[6]; Buffer.BlockCopy(numbers, 3, b, 0, 6); return b; });
        Try("bytes past the end", () => { Buffer.BlockCopy(numbers, 17, new byte[9], 0, 4); return 0; });
        Try("bytes of references", () => { Buffer.BlockCopy(new string[1], 0, new byte[9], 0, 4); return 0; });
        Try("byte length", () => Buffer.ByteLength(cube));
        Try("span", () => { var a = new[] { "a", "b", "c" }; a.AsSpan(0, 2).CopyTo(a.AsSpan(1)); a.AsSpan(0, 1).Clear(); return a; });
    }
}
