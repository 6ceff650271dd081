/* Does each thing that the audit lists. */
void *malloc(__SIZE_TYPE__ size);
int outside(int *values);
int calls;

float all(int n, void (*then)(void *))
{
    int values[n];
    calls++;
    then(malloc(1));
    return n > 1 ? all(n - 1, then) * 0.5F : (float)outside(values);
}
