// Rectangular arrays: Conway's life on a torus, and a matrix product.
using System;

static class Grid
{
    static int Step(byte[,] from, byte[,] to)
    {
        int rows = from.GetLength(0), columns = from.GetLength(1), alive = 0;
        for (int y = 0; y < rows; y++)
            for (int x = 0; x < columns; x++) {
                int up = (y + rows - 1) % rows, down = (y + 1) % rows;
                int left = x == 0 ? columns - 1 : x - 1, right = x == columns - 1 ? 0 : x + 1;
                int near = from[up, left] + from[up, x] + from[up, right] + from[y, left] + from[y, right]
                    + from[down, left] + from[down, x] + from[down, right];
                to[y, x] = (byte)(near == 3 || (near == 2 && from[y, x] == 1) ? 1 : 0);
                alive += to[y, x];
            }
        return alive;
    }

    static double Trace(double[,] a, int n)
    {
        var product = new double[n, n];
        double trace = 0;
        for (int i = 0; i < n; i++) {
            for (int j = 0; j < n; j++)
                for (int k = 0; k < n; k++) product[i, j] += a[i, k] * a[k, j];
            trace += product[i, i];
        }
        return trace;
    }

    static void Main()
    {
        var random = new Random(5);
        byte[,] now = new byte[200, 300], next = new byte[200, 300];
        var matrix = new double[200, 200];
        for (int y = 0; y < 200; y++)
            for (int x = 0; x < 300; x++) matrix[y, x % 200] = now[y, x] = (byte)random.Next(2);
        long sum = 0;
        for (int round = 0; round < 1000; round++) {
            sum += Step(now, next);
            var old = now; now = next; next = old;
        }
        for (int round = 0; round < 20; round++) sum += (long)Trace(matrix, 200);
        Console.WriteLine(sum);
    }
}
