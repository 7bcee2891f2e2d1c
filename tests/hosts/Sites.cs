// Call sites with known receivers. The argument is how often each is called; then it waits for its input to end.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

interface IShape { int Area(); }
class Square : IShape { public int Area() => 4; }
struct Point : IShape { public int Area() => 0; }
class Grid<T> : IShape { public int Area() => 9; }
namespace Deep { class Outer { public class Inner<K, V> : IShape { public int Area() => 16; } } }

static class Sites
{
    [MethodImpl(MethodImplOptions.NoInlining)] static int Plain(IShape shape) => shape.Area() + 1;
    [MethodImpl(MethodImplOptions.NoInlining)] static int Boxed(IShape shape) => shape.Area();
    [MethodImpl(MethodImplOptions.NoInlining)] static int Generic(IShape shape) => shape.Area();
    [MethodImpl(MethodImplOptions.NoInlining)] static int Unnamed(IShape shape) => shape.Area();
    [MethodImpl(MethodImplOptions.NoInlining)] static int Caller(IShape shape) => Inlinee(shape);
    static int Inlinee(IShape shape) => shape.Area();

    static void Main(string[] args)
    {
        // An array of two dimensions has no name in a profile, so neither has a class made from it.
        IShape square = new Square(), point = new Point(), unnamed = new Grid<int[,]>();
        IShape generic = new Deep.Outer.Inner<List<int>, string[]>();
        int sum = 0;
        for (int left = int.Parse(args[0]); left > 0; left--)
            sum += Plain(square) + Boxed(point) + Generic(generic) + Unnamed(unnamed) + Caller(square);
        Console.WriteLine("sum " + sum);
        Console.In.ReadToEnd();
    }
}
