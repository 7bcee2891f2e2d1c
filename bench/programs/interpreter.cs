// A tree-walking interpreter: calls with many receiver classes, boxing, type tests and recursion.
using System;

abstract class Node { public abstract object Run(object[] frame); }
class Literal : Node { public object Value; public override object Run(object[] frame) { return Value; } }
class Local : Node { public int Index; public override object Run(object[] frame) { return frame[Index]; } }
class Choice : Node
{
    public Node Test, Yes, No;
    public override object Run(object[] frame) { return (bool)Test.Run(frame) ? Yes.Run(frame) : No.Run(frame); }
}
class Operation : Node
{
    public char Sign;
    public Node Left, Right;
    public override object Run(object[] frame)
    {
        object a = Left.Run(frame), b = Right.Run(frame);
        if (a is string) return (string)a + b;
        switch (Sign) {
        case '+': return (long)a + (long)b;
        case '-': return (long)a - (long)b;
        default: return (long)a < (long)b;
        }
    }
}
class Call : Node
{
    public Node Body, Argument;
    public override object Run(object[] frame) { return Body.Run(new[] { Argument.Run(frame) }); }
}

static class Interpreter
{
    static Node Of(char sign, long number)
    {
        return new Operation { Sign = sign, Left = new Local { Index = 0 }, Right = new Literal { Value = number } };
    }

    static void Main()
    {
        var fibonacci = new Choice { Test = Of('<', 2), Yes = new Local { Index = 0 } };
        fibonacci.No = new Operation {
            Sign = '+',
            Left = new Call { Body = fibonacci, Argument = Of('-', 1) },
            Right = new Call { Body = fibonacci, Argument = Of('-', 2) },
        };
        Console.WriteLine(fibonacci.Run(new object[] { 34L }));
    }
}
